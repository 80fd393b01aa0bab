#include "platform/async/event.h"

#include <atomic>
#include <utility>

namespace custody {

// Its timer owns it.
struct Event::Waiter {
  Callback resume;
  std::atomic<bool> resumed = false;

  void Wake() {
    if (!resumed.exchange(true)) resume();
  }
};

void Event::Set() {
  std::unique_lock lock(mutex_);
  set_ = true;
  const auto waiters = std::exchange(waiters_, {});
  lock.unlock();
  for (const auto& weak : waiters) {
    if (const auto waiter = weak.lock()) waiter->Wake();
  }
}

Task<> Event::Wait(EventLoop& loop, Duration limit) {
  return Suspend([this, &loop, limit](Callback resume) {
    const auto waiter = std::make_shared<Waiter>(std::move(resume));
    std::unique_lock lock(mutex_);
    const bool set = set_;
    if (!set) waiters_.push_back(waiter);
    lock.unlock();
    if (set) {
      waiter->Wake();
    } else {
      loop.After(limit, [waiter] { waiter->Wake(); });
    }
  });
}

}  // namespace custody
