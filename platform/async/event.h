#ifndef PLATFORM_ASYNC_EVENT_H_
#define PLATFORM_ASYNC_EVENT_H_

#include <memory>
#include <mutex>
#include <vector>

#include "core/base/instant.h"
#include "platform/async/event_loop.h"
#include "platform/async/task.h"

namespace custody {

// Something that happens once, and that coroutines can wait for. Thread-safe.
class Event {
 public:
  explicit Event(bool set = false) : set_(set) {}

  void Set();

  // Ends when it has happened or `limit` has passed.
  Task<> Wait(EventLoop& loop, Duration limit);

 private:
  struct Waiter;

  std::mutex mutex_;
  bool set_;
  std::vector<std::weak_ptr<Waiter>> waiters_;
};

}  // namespace custody

#endif  // PLATFORM_ASYNC_EVENT_H_
