#ifndef PLATFORM_TESTING_TEST_RUNTIME_H_
#define PLATFORM_TESTING_TEST_RUNTIME_H_

#include <atomic>

#include "core/testing/testing.h"
#include "platform/runtime/runtime.h"
#include "platform/testing/memory_file_system.h"

namespace custody {

class FakeClock final : public Clock {
 public:
  Instant Now() const override { return now_; }
  void Set(Instant now) { now_ = now; }

 private:
  std::atomic<Instant> now_ = kNoon;
};

// A real event loop over a file system and a clock that the test controls.
struct TestRuntime {
  MemoryFileSystem files;
  FakeClock clock;
  Metrics metrics;
  EventLoop loop;

  Runtime get() { return {loop, files, clock, metrics}; }

  // Runs the tasks at once, and returns their results in order.
  template <typename T>
  std::vector<T> RunAll(std::vector<Task<T>> tasks) {
    std::vector<std::optional<T>> slots(tasks.size());
    std::vector<Task<>> storing;
    storing.reserve(tasks.size());
    for (size_t i = 0; i < tasks.size(); ++i) {
      storing.push_back(StoreResult(std::move(tasks[i]), slots[i]));
    }
    loop.Run(AwaitAll(std::move(storing)));
    std::vector<T> results;
    results.reserve(slots.size());
    for (std::optional<T>& slot : slots) {
      results.push_back(std::move(slot).value());
    }
    return results;
  }
};

}  // namespace custody

#endif  // PLATFORM_TESTING_TEST_RUNTIME_H_
