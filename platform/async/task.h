#ifndef PLATFORM_ASYNC_TASK_H_
#define PLATFORM_ASYNC_TASK_H_

#include <boost/asio/awaitable.hpp>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "core/base/result.h"

namespace custody {

// A coroutine. It starts when it is awaited, and holds no thread while it
// waits, so it may continue on another one: never await with a mutex held.
template <typename T = void>
using Task = boost::asio::awaitable<T>;

using Callback = std::move_only_function<void()>;

// Suspends, and gives `start` a callback that resumes. Call that exactly once,
// from any thread; it returns without running the coroutine.
Task<> Suspend(std::move_only_function<void(Callback resume)> start);

// Runs the tasks concurrently, and ends when all have.
Task<> AwaitAll(std::vector<Task<>> tasks);

// The same, and returns the first error among them.
Task<Status> AwaitAllSucceed(std::vector<Task<Status>> tasks);

// Runs `task` and keeps its result in `slot`.
template <typename T>
Task<> StoreResult(Task<T> task, std::optional<T>& slot) {
  slot.emplace(co_await std::move(task));
}

}  // namespace custody

#endif  // PLATFORM_ASYNC_TASK_H_
