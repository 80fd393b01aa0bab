#ifndef SERVICES_APPROVALS_PAST_TIME_H_
#define SERVICES_APPROVALS_PAST_TIME_H_

#include <chrono>
#include <mutex>
#include <vector>

#include "core/base/instant.h"

namespace custody {

// The times of day that a process lived through before its clock stepped. What
// expired in them stays expired, though the clock goes back. Only a stretch
// that was itself a mistake, since the clock left an earlier one and returned
// to it, is forgotten. Thread-safe.
class PastTime {
 public:
  struct Reading {
    Instant time_of_day;
    std::chrono::steady_clock::time_point steady =
        std::chrono::steady_clock::now();
  };

  // A smaller difference between the two clocks is not taken for a step.
  static constexpr Duration kLeastStep{1000};

  explicit PastTime(Reading now);

  // Call it about once a second: a step counts from when it is noticed.
  void Follow(Reading now);

  bool Includes(Instant instant, Reading now);

 private:
  // Between two steps, while the time of day was the steady one plus `origin`.
  struct Stretch {
    Instant origin;
    Instant from;
    Instant to;  // Of an earlier stretch.
  };

  std::mutex mutex_;
  std::vector<Stretch> earlier_;
  Stretch current_;
};

}  // namespace custody

#endif  // SERVICES_APPROVALS_PAST_TIME_H_
