#include "services/approvals/past_time.h"

#include <algorithm>

namespace custody {
namespace {

constexpr size_t kMaxStretches = 64;

Duration Elapsed(const PastTime::Reading& now) {
  return std::chrono::floor<Duration>(now.steady.time_since_epoch());
}

}  // namespace

PastTime::PastTime(Reading now)
    : current_{.origin = now.time_of_day - Elapsed(now),
               .from = now.time_of_day} {}

void PastTime::Follow(Reading now) {
  const std::scoped_lock lock(mutex_);
  const Instant origin = now.time_of_day - Elapsed(now);
  const auto goes_on = [&](const Stretch& stretch) {
    return std::chrono::abs(stretch.origin - origin) < kLeastStep;
  };
  if (goes_on(current_)) return;
  if (const auto resumed = std::ranges::find_if(earlier_, goes_on);
      resumed != earlier_.end()) {
    current_ = *resumed;
    earlier_.erase(resumed, earlier_.end());
    return;
  }
  // The step may have come only a moment ago.
  current_.to = current_.origin + Elapsed(now);
  if (earlier_.size() == kMaxStretches) earlier_.erase(earlier_.begin());
  earlier_.push_back(current_);
  current_ = {.origin = origin, .from = now.time_of_day};
}

bool PastTime::Includes(Instant instant, Reading now) {
  Follow(now);
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(earlier_, [&](const Stretch& stretch) {
    return stretch.from < instant && instant <= stretch.to;
  });
}

}  // namespace custody
