#ifndef SERVICES_GATEWAY_UPSTREAM_PENDING_REQUESTS_H_
#define SERVICES_GATEWAY_UPSTREAM_PENDING_REQUESTS_H_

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
#include "services/gateway/upstream/upstream.h"

namespace custody {

// The requests that await one peer's answer, under ids of our own. Thread-safe,
// and must be owned by a shared_ptr.
class PendingRequests : public std::enable_shared_from_this<PendingRequests> {
 public:
  PendingRequests(EventLoop& loop, Duration timeout)
      : loop_(loop), timeout_(timeout) {}

  // Calls `send` with a fresh id above zero, and waits for that id to be
  // resolved, for the timeout, for Close, or for `control` to cancel it. Calls
  // `withdraw` after a cancel or a timeout, but never without a `control`.
  Task<UpstreamAnswer> Await(CallControl* control,
                             std::move_only_function<void(int64_t)> send,
                             std::function<void(int64_t)> withdraw);

  // Passes on the params of a progress notification, whose token is an id.
  void ReportProgress(const json::Value& params);

  // Returns false if nobody waits for the id.
  bool Resolve(int64_t id, UpstreamAnswer answer);

  // Fails every request, now and from now on.
  void Close(std::string_view why);
  bool closed() const;

 private:
  struct Waiter {
    std::chrono::steady_clock::time_point deadline;
    UpstreamAnswer* answer;
    Callback resume;
    CallControl* control;
  };
  using Waiters = std::map<int64_t, Waiter>;

  int64_t Enter(Waiter waiter);

  // These need `mutex_`.
  void Finish(Waiters::iterator waiter, UpstreamAnswer answer);
  void WatchOldest();

  void ExpireOverdue();

  EventLoop& loop_;
  const Duration timeout_;
  mutable std::mutex mutex_;
  // All have the same timeout, so the first is always the next one due.
  Waiters waiters_;
  int64_t last_id_ = 0;
  bool timer_set_ = false;
  std::optional<std::string> closed_because_;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_UPSTREAM_PENDING_REQUESTS_H_
