#ifndef SERVICES_GATEWAY_MCP_PENDING_REQUESTS_H_
#define SERVICES_GATEWAY_MCP_PENDING_REQUESTS_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>

#include "core/base/instant.h"
#include "core/base/result.h"
#include "core/json/value.h"
#include "platform/async/event_loop.h"

namespace custody {

// The requests that await one peer's answer, under ids of our own. Thread-safe,
// and must be owned by a shared_ptr.
class PendingRequests : public std::enable_shared_from_this<PendingRequests> {
 public:
  PendingRequests(EventLoop& loop, Duration timeout)
      : loop_(loop), timeout_(timeout) {}

  Duration timeout() const { return timeout_; }

  // Calls `send` with a fresh id above zero, and waits for that id to be
  // resolved, for the timeout, or for Close.
  Task<Result<json::Value>> Await(std::move_only_function<void(int64_t)> send);

  // An id that nobody waits for is ignored.
  void Resolve(int64_t id, Result<json::Value> answer);

  // Fails every request, now and from now on.
  void Close(std::string_view why);
  Status CheckOpen() const;

 private:
  struct Waiter {
    std::chrono::steady_clock::time_point deadline;
    Result<json::Value>* answer;
    Callback resume;
  };
  using Waiters = std::map<int64_t, Waiter>;

  // These need `mutex_`.
  void Finish(Waiters::iterator waiter, Result<json::Value> answer);
  void WatchOldest();

  void ExpireOverdue();

  EventLoop& loop_;
  const Duration timeout_;
  mutable std::mutex mutex_;
  // All have the same timeout, so the first is always the next one due.
  Waiters waiters_;
  int64_t last_id_ = 0;
  bool timer_set_ = false;
  Status open_;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_MCP_PENDING_REQUESTS_H_
