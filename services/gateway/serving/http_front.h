#ifndef SERVICES_GATEWAY_SERVING_HTTP_FRONT_H_
#define SERVICES_GATEWAY_SERVING_HTTP_FRONT_H_

#include <atomic>
#include <chrono>
#include <expected>
#include <memory>
#include <string>

#include "platform/http/server.h"
#include "services/gateway/serving/callers.h"
#include "services/gateway/serving/http_sessions.h"

namespace custody {

// Serves MCP's Streamable HTTP at /mcp, to many agents at once, and /health.
class HttpFront {
 public:
  // `gateway` and `callers` must outlive it.
  static Result<std::unique_ptr<HttpFront>> Start(Gateway& gateway,
                                                  Callers& callers,
                                                  const HttpListenFlags& flags,
                                                  Duration idle_limit);

  // Answers the requests under way first.
  ~HttpFront();

  std::string url() const { return server_->origin() + "/mcp"; }

  // Ends the sessions that are idle or no longer allowed. Call it about once a
  // second, from one thread.
  void Maintain();

 private:
  class Post;
  template <typename T>
  using Step = std::expected<T, HttpResponse>;

  HttpFront(Gateway& gateway, Callers& callers, bool loopback_only,
            Duration idle_limit);

  HttpService::Routing Route(const HttpRequest& request);
  HttpResponse Health() const;
  Step<std::shared_ptr<HttpSession>> SessionNamedBy(const HttpRequest& request,
                                                    const Caller& caller) const;
  Task<> ServeSession(std::shared_ptr<Caller> caller, HttpRequest request,
                      std::shared_ptr<HttpReply> reply);
  Task<> ServePost(std::shared_ptr<Caller> caller, uint64_t order,
                   HttpRequest request, std::shared_ptr<HttpReply> reply);
  Task<Step<void>> Answer(const std::shared_ptr<Caller>& caller, uint64_t order,
                          HttpRequest& request,
                          const std::shared_ptr<Post>& post);
  Task<Step<void>> CheckGrant(Session& session, bool established,
                              json::Reading& message);

  Gateway& gateway_;
  Callers& callers_;
  const bool loopback_only_;
  const Duration idle_limit_;
  const std::shared_ptr<HttpSessions> sessions_;
  std::atomic<uint64_t> arrivals_ = 0;
  std::chrono::steady_clock::time_point last_sweep_;
  std::unique_ptr<HttpServer> server_;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_SERVING_HTTP_FRONT_H_
