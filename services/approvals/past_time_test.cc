#include "services/approvals/past_time.h"

#include <gtest/gtest.h>

namespace custody {
namespace {

using std::chrono::seconds;

Instant Shown(int second) { return Instant(seconds(1'800'000'000 + second)); }

// After that many true seconds, of a clock that is `ahead` by that many.
PastTime::Reading After(int elapsed, int ahead = 0) {
  return {Shown(elapsed + ahead),
          std::chrono::steady_clock::time_point(seconds(elapsed))};
}

TEST(PastTimeTest, HoldsWhatPassedBeforeAStepBack) {
  PastTime past(After(0));
  EXPECT_FALSE(past.Includes(Shown(50), After(10)));
  EXPECT_TRUE(past.Includes(Shown(90), After(100, -60)));
  EXPECT_TRUE(past.Includes(Shown(100), After(101, -60)));
  EXPECT_FALSE(past.Includes(Shown(101), After(102, -60)));
  EXPECT_TRUE(past.Includes(Shown(90), After(103, -3600)));
}

TEST(PastTimeTest, ForgetsAStepForwardThatReturns) {
  PastTime past(After(0));
  EXPECT_FALSE(past.Includes(Shown(9000), After(10, 3600)));
  EXPECT_FALSE(past.Includes(Shown(9000), After(8000)));
}

TEST(PastTimeTest, AClockThatWasFastAtTheStartSpoilsOnlyWhatItShowed) {
  PastTime past(After(0, 3600));
  past.Follow(After(10));
  EXPECT_FALSE(past.Includes(Shown(600), After(11)));
  EXPECT_TRUE(past.Includes(Shown(3605), After(3000)));
  EXPECT_FALSE(past.Includes(Shown(4200), After(3601)));
}

}  // namespace
}  // namespace custody
