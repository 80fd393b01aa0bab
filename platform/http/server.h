#ifndef PLATFORM_HTTP_SERVER_H_
#define PLATFORM_HTTP_SERVER_H_

#include <expected>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "platform/async/task.h"
#include "platform/http/listen_flags.h"
#include "platform/http/message.h"
#include "platform/runtime/runtime.h"

namespace custody {

struct HttpRequest {
  std::string method;
  std::string path;   // As sent, with no escape decoded.
  std::string query;  // Likewise.
  HttpHeaders headers;
  std::string body;
  // Those of the client's verified certificate, if it sent one.
  std::vector<std::string> certificate_names;

  std::optional<std::string_view> Parameter(std::string_view name) const;
};

// The way back to one request's client. Call Send, or else StartEvents,
// SendEvent any number of times, and EndEvents. None of them waits, and all do
// nothing once the client has gone. Thread-safe.
class HttpReply {
 public:
  virtual ~HttpReply() = default;

  virtual void Send(HttpResponse response) = 0;

  // Server-sent events. `data` is one line.
  virtual void StartEvents(HttpHeaders headers) = 0;
  virtual void SendEvent(std::string_view data) = 0;
  virtual void EndEvents() = 0;
  // How much of the reply so far still waits for the client to take it.
  virtual size_t UnsentBytes() = 0;

  // Calls `callback` on the loop if the client goes before the reply has ended.
  virtual void OnAbandon(Callback callback) = 0;
};

struct HttpService {
  // Takes the request with its body. The reply may outlive the task.
  using Handler =
      std::move_only_function<Task<>(HttpRequest, std::shared_ptr<HttpReply>)>;
  using Routing = std::expected<Handler, HttpResponse>;

  // Sees a request before its body is read, and may answer it there, so that a
  // stranger cannot make the server hold one. It must not block.
  std::function<Routing(const HttpRequest&)> route;
  // Words the server's own refusals.
  HttpResponse (*refusal)(int status, std::string_view why);
  size_t max_body_bytes;
  std::string body_too_large;
};

// HTTP/1.1 on the event loop, with limits on connections, requests under way,
// sizes and silence (docs/limits.md).
class HttpServer {
 public:
  static Result<std::unique_ptr<HttpServer>> Start(Runtime runtime,
                                                   const HttpListenFlags& flags,
                                                   HttpService service);

  // Answers the requests under way first. `route` is not called after this.
  virtual ~HttpServer() = default;

  // Such as "http://127.0.0.1:8790", with the real port.
  virtual const std::string& origin() const = 0;
};

}  // namespace custody

#endif  // PLATFORM_HTTP_SERVER_H_
