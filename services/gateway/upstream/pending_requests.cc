#include "services/gateway/upstream/pending_requests.h"

#include <utility>

#include "services/gateway/upstream/transport.h"

namespace custody {

using std::chrono::steady_clock;

// Returns 0 if the request is over before it began.
int64_t PendingRequests::Enter(Waiter waiter) {
  const std::scoped_lock lock(mutex_);
  waiter.deadline = steady_clock::now() + timeout_;
  const auto entry =
      waiters_.emplace_hint(waiters_.end(), ++last_id_, std::move(waiter));
  if (closed_because_) {
    Finish(entry, Undelivered(Delivery::kNotSent, *closed_because_));
    return 0;
  }
  WatchOldest();
  return last_id_;
}

Task<UpstreamAnswer> PendingRequests::Await(
    CallControl* control, std::move_only_function<void(int64_t)> send,
    std::function<void(int64_t)> withdraw) {
  UpstreamAnswer answer;
  int64_t sent = 0;
  const auto deadline = steady_clock::now() + timeout_;
  Cancellation* cancellation =
      control != nullptr ? &control->cancellation : nullptr;
  co_await Suspend([this, &answer, control, cancellation, &sent, &withdraw,
                    send = std::move(send)](Callback resume) mutable {
    Cancellation::Guard(cancellation, [&] {
      const int64_t id = Enter(
          {.answer = &answer, .resume = std::move(resume), .control = control});
      if (id != 0) send(id);
      if (cancellation != nullptr) sent = id;
      return [this, id, &withdraw] {
        if (Resolve(id,
                    Undelivered(Delivery::kUnknown, std::string(kCancelled)))) {
          withdraw(id);
        }
      };
    });
  });
  if (cancellation != nullptr) cancellation->Release();
  if (!answer && sent != 0 && steady_clock::now() >= deadline) withdraw(sent);
  co_return answer;
}

void PendingRequests::ReportProgress(const json::Value& params) {
  const std::scoped_lock lock(mutex_);
  const auto waiter =
      waiters_.find(params["progressToken"].safe_integer().value_or(0));
  if (waiter == waiters_.end()) return;
  const CallControl* control = waiter->second.control;
  if (control != nullptr && control->on_progress) {
    control->on_progress(params.members());
  }
}

bool PendingRequests::Resolve(int64_t id, UpstreamAnswer answer) {
  const std::scoped_lock lock(mutex_);
  const auto waiter = waiters_.find(id);
  if (waiter == waiters_.end()) return false;
  Finish(waiter, std::move(answer));
  return true;
}

void PendingRequests::Close(std::string_view why) {
  const std::scoped_lock lock(mutex_);
  closed_because_ = why;
  while (!waiters_.empty()) {
    Finish(waiters_.begin(), Undelivered(Delivery::kUnknown, *closed_because_));
  }
}

bool PendingRequests::closed() const {
  const std::scoped_lock lock(mutex_);
  return closed_because_.has_value();
}

void PendingRequests::Finish(Waiters::iterator waiter, UpstreamAnswer answer) {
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
    Finish(waiters_.begin(),
           Undelivered(Delivery::kUnknown,
                       Format("no answer within {} ms", timeout_.count())));
  }
  WatchOldest();
}

}  // namespace custody
