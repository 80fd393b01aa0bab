#ifndef PLATFORM_HTTP_TRANSFER_H_
#define PLATFORM_HTTP_TRANSFER_H_

#include <curl/curl.h>

#include <chrono>
#include <optional>
#include <string>

#include "platform/http/client.h"

namespace custody {

// One HttpCall as a libcurl handle.
class Transfer {
 public:
  Transfer(HttpCall call, HttpClient::Done done,
           const std::optional<std::string>& ca_file);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer();

  CURL* handle() const { return handle_; }

  // Reports the outcome to the caller.
  void Finish(CURLcode code);

 private:
  static int BeforeSending(void* self, char*, char*, int, int);
  static size_t OnHeader(char* data, size_t, size_t size, void* self);
  static size_t OnBody(char* data, size_t, size_t size, void* self);

  Result<HttpResponse> Outcome(CURLcode code);

  const HttpCall call_;
  HttpClient::Done done_;
  const std::chrono::steady_clock::time_point start_ =
      std::chrono::steady_clock::now();
  CURL* const handle_ = curl_easy_init();
  curl_slist* headers_ = nullptr;
  HttpResponse response_;
  bool sent_ = false;
  bool too_late_ = false;
  bool satisfied_ = false;
  bool too_large_ = false;
};

}  // namespace custody

#endif  // PLATFORM_HTTP_TRANSFER_H_
