#ifndef SERVICES_GATEWAY_SERVING_HTTP_SESSIONS_H_
#define SERVICES_GATEWAY_SERVING_HTTP_SESSIONS_H_

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "platform/http/server.h"
#include "services/gateway/serving/callers.h"
#include "services/gateway/serving/mcp_session.h"

namespace custody {

// What the gateway keeps for a client between HTTP requests: a session, or a
// stateless client's subscription. Thread-safe.
class HttpSession {
 public:
  HttpSession(Gateway& gateway, std::shared_ptr<Caller> caller,
              std::shared_ptr<Session> session);

  const std::string& id() const { return id_; }
  const Caller& caller() const { return *caller_; }
  McpSession& mcp() { return mcp_; }

  // Keeps an event stream open, in place of any earlier one, until it is closed
  // or released.
  void Hold(std::shared_ptr<HttpReply> stream);
  void Release(const HttpReply* stream);

  void Touch();
  // Zero while it holds a stream.
  std::chrono::steady_clock::duration IdleTime() const;

  void Close();

 private:
  const std::string id_;
  const std::shared_ptr<Caller> caller_;
  McpSession mcp_;
  mutable std::mutex mutex_;
  std::shared_ptr<HttpReply> stream_;
  std::chrono::steady_clock::time_point last_use_ =
      std::chrono::steady_clock::now();
  bool closed_ = false;
};

// Thread-safe.
class HttpSessions {
 public:
  explicit HttpSessions(Gateway& gateway) : gateway_(gateway) {}

  // At a limit, sessions that have been idle for a minute give way. Fails with
  // kOverloaded if there are none.
  Result<std::shared_ptr<HttpSession>> Open(
      const std::shared_ptr<Caller>& caller, std::shared_ptr<Session> session);

  // Null unless `caller` opened it.
  std::shared_ptr<HttpSession> Find(std::string_view id,
                                    const Caller& caller) const;

  void Close(const std::string& id);
  void CloseIf(const std::function<bool(HttpSession&)>& doomed);
  // But for those with a request under way.
  void CloseIdle(Duration limit);

  size_t size() const;

 private:
  using Table =
      std::map<std::string, std::shared_ptr<HttpSession>, std::less<>>;

  // These need `mutex_`.
  Table::iterator Erase(Table::iterator entry);
  void EraseIf(
      const std::function<bool(const std::shared_ptr<HttpSession>&)>& doomed);

  Gateway& gateway_;
  mutable std::mutex mutex_;
  Table sessions_;
  std::unordered_map<std::string, size_t> count_by_agent_;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_SERVING_HTTP_SESSIONS_H_
