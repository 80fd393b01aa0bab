#ifndef PLATFORM_HTTP_CLIENT_H_
#define PLATFORM_HTTP_CLIENT_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/base/instant.h"
#include "core/base/result.h"
#include "platform/http/message.h"

namespace custody {

struct HttpCall {
  std::string method = "GET";
  std::string url;
  HttpHeaders headers;
  std::optional<std::string> body;

  // For the whole exchange. Zero means none.
  Duration timeout = std::chrono::seconds(10);
  // If there is no connection by then, the request is never sent.
  std::optional<Duration> send_within;
  // Whether it may be sent again when a kept connection turns out to be dead.
  bool repeatable = false;
  // Of the body, less what `on_data` has taken.
  size_t max_response_bytes = size_t{1} << 20;
  // Called as the body grows, and may take from it. Returning false ends the
  // exchange there, successfully.
  std::function<bool(HttpResponse&)> on_data;
};

// Makes any number of HTTP/1.1 requests at once, on a thread of its own, which
// also runs the callbacks. It follows no redirect, and uses the environment's
// proxy for all but loopback. Thread-safe.
//
// An error never quotes the request. Its code says how far that got:
//   kFailedPrecondition: it was not sent.
//   kOverloaded: it was answered, with more than the limit.
//   kUnavailable: the server may have acted on it or not.
class HttpClient {
 public:
  using Done = std::move_only_function<void(Result<HttpResponse>)>;

  // Servers' certificates are checked against `ca_file`, else the file in
  // $SSL_CERT_FILE, else the distribution's bundle.
  explicit HttpClient(std::optional<std::string> ca_file = std::nullopt);
  // Fails the requests under way.
  ~HttpClient();

  // Calls `done` exactly once. Returns the number that Abort takes.
  uint64_t Start(HttpCall call, Done done);
  void Abort(uint64_t number);

  // Blocks.
  Result<HttpResponse> Fetch(HttpCall call);

 private:
  class Worker;
  std::unique_ptr<Worker> worker_;
};

}  // namespace custody

#endif  // PLATFORM_HTTP_CLIENT_H_
