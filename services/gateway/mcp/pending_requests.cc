#include "services/gateway/mcp/pending_requests.h"

#include <utility>

namespace custody {

using std::chrono::steady_clock;

Task<Result<json::Value>> PendingRequests::Await(
    std::move_only_function<void(int64_t)> send) {
  Result<json::Value> answer;
  co_await Suspend(
      [this, &answer, send = std::move(send)](Callback resume) mutable {
        std::unique_lock lock(mutex_);
        const int64_t id = ++last_id_;
        const auto waiter = waiters_.emplace_hint(
            waiters_.end(), id,
            Waiter{steady_clock::now() + timeout_, &answer, std::move(resume)});
        if (!open_) {
          Finish(waiter, std::unexpected(open_.error()));
          return;
        }
        WatchOldest();
        lock.unlock();
        send(id);
      });
  co_return answer;
}

void PendingRequests::Resolve(int64_t id, Result<json::Value> answer) {
  const std::scoped_lock lock(mutex_);
  if (const auto waiter = waiters_.find(id); waiter != waiters_.end()) {
    Finish(waiter, std::move(answer));
  }
}

void PendingRequests::Close(std::string_view why) {
  const std::scoped_lock lock(mutex_);
  open_ = Fail(ErrorCode::kUnavailable, "{}", why);
  while (!waiters_.empty()) {
    Finish(waiters_.begin(), std::unexpected(open_.error()));
  }
}

Status PendingRequests::CheckOpen() const {
  const std::scoped_lock lock(mutex_);
  return open_;
}

void PendingRequests::Finish(Waiters::iterator waiter,
                             Result<json::Value> answer) {
  *waiter->second.answer = std::move(answer);
  waiter->second.resume();
  waiters_.erase(waiter);
}

void PendingRequests::WatchOldest() {
  if (waiters_.empty() || std::exchange(timer_set_, true)) return;
  const auto left = waiters_.begin()->second.deadline - steady_clock::now();
  loop_.After(std::chrono::ceil<Duration>(left), [weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->ExpireOverdue();
  });
}

void PendingRequests::ExpireOverdue() {
  const std::scoped_lock lock(mutex_);
  timer_set_ = false;
  while (!waiters_.empty() &&
         waiters_.begin()->second.deadline <= steady_clock::now()) {
    Finish(waiters_.begin(), Fail(ErrorCode::kUnavailable,
                                  "no answer within {} ms", timeout_.count()));
  }
  WatchOldest();
}

}  // namespace custody
