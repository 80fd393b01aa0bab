#ifndef PLATFORM_ASYNC_CANCELLATION_H_
#define PLATFORM_ASYNC_CANCELLATION_H_

#include <functional>
#include <mutex>
#include <utility>

#include "platform/async/task.h"

namespace custody {

// Lets a caller withdraw its request, one step of which is under way at a
// time. Thread-safe.
class Cancellation {
 public:
  void Cancel() {
    const std::scoped_lock lock(mutex_);
    cancelled_ = true;
    if (stop_) std::exchange(stop_, nullptr)();
  }

  bool cancelled() const {
    const std::scoped_lock lock(mutex_);
    return cancelled_;
  }

  // Begins a step: `start` returns the way to stop it, which is used if
  // `cancellation` is, or has been, cancelled. That may be null.
  template <typename Start>
  static void Guard(Cancellation* cancellation, const Start& start) {
    if (cancellation == nullptr) {
      start();
      return;
    }
    const std::scoped_lock lock(cancellation->mutex_);
    cancellation->stop_ = start();
    if (cancellation->cancelled_) std::exchange(cancellation->stop_, nullptr)();
  }

  // Ends the step. It waits for Guard to return, so a step that finishes at
  // once cannot free this object under it.
  void Release() {
    const std::scoped_lock lock(mutex_);
    stop_ = nullptr;
  }

 private:
  mutable std::mutex mutex_;
  bool cancelled_ = false;
  Callback stop_;
};

}  // namespace custody

#endif  // PLATFORM_ASYNC_CANCELLATION_H_
