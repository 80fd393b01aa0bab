#include "core/base/instant.h"

#include <random>

#include "core/testing/testing.h"

namespace custody {
namespace {

TEST(InstantTest, ReadsOffsetsAndCutsToMilliseconds) {
  EXPECT_EQ(FormatInstant(kNoon), "2027-01-15T12:00:00.000Z");
  EXPECT_EQ(ParseInstant("2027-01-15T12:00:00Z"), kNoon);
  EXPECT_EQ(ParseInstant("2027-01-15T17:30:00+05:30"), kNoon);
  EXPECT_EQ(ParseInstant("2027-01-14T23:00:00.5-13:00"), kNoon + Duration(500));
  EXPECT_EQ(ParseInstant("2027-01-15T12:00:00.12399999999999Z"),
            kNoon + Duration(123));
}

TEST(InstantTest, RefusesWhatIsNotAStrictTime) {
  for (const char* text :
       {"", "2027-01-15", "2027-01-15T12:00Z", "2027-01-15T12:00:00",
        "2027-02-29T12:00:00Z", "2027-01-15T24:00:00Z", "2027-01-15T23:59:60Z",
        "2027-01-15 12:00:00Z", "2027-01-15T12:00:00.Z",
        "2027-01-15T12:00:00.5", "2027-01-15T12:00:00+0100",
        "2027-01-15T12:00:00+24:00", "2027-01-15T12:00:00z",
        "2027-01-15T12:00:00Z "}) {
    EXPECT_EQ(ParseInstant(text), std::nullopt) << text;
  }
}

TEST(InstantTest, ReadsBackWhatItWrites) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    const Instant instant(Duration(random() % 253'402'300'800'000));
    ASSERT_EQ(ParseInstant(FormatInstant(instant)), instant);
  }
}

}  // namespace
}  // namespace custody
