#ifndef PLATFORM_ASYNC_RATE_LIMIT_H_
#define PLATFORM_ASYNC_RATE_LIMIT_H_

#include <algorithm>
#include <chrono>
#include <mutex>

namespace custody {

// A token bucket that holds one second's worth. Thread-safe.
class RateLimit {
 public:
  explicit RateLimit(double per_second)
      : rate_(per_second), tokens_(per_second) {}

  // A `cost` above what is left is admitted, and later callers wait it off.
  bool Admit(double cost = 1) {
    const std::scoped_lock lock(mutex_);
    const auto now = std::chrono::steady_clock::now();
    const std::chrono::duration<double> passed = now - last_;
    last_ = now;
    tokens_ = std::min(rate_, tokens_ + passed.count() * rate_);
    if (tokens_ < 1) return false;
    tokens_ -= cost;
    return true;
  }

 private:
  const double rate_;
  std::mutex mutex_;
  double tokens_;
  std::chrono::steady_clock::time_point last_ =
      std::chrono::steady_clock::now();
};

}  // namespace custody

#endif  // PLATFORM_ASYNC_RATE_LIMIT_H_
