// What every unit test may use.

#ifndef CORE_TESTING_TESTING_H_
#define CORE_TESTING_TESTING_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>
#include <ostream>
#include <string>
#include <string_view>

#include "core/base/instant.h"
#include "core/base/result.h"
#include "core/json/value.h"

namespace custody {

std::ostream& operator<<(std::ostream& out, const Error& error);

MATCHER(IsOk, "succeeds") {
  if (!arg) *result_listener << arg.error();
  return arg.has_value();
}

MATCHER_P(FailsWith, text, "fails with \"" + std::string(text) + "\"") {
  if (!arg) *result_listener << arg.error();
  return !arg && arg.error().message.contains(text);
}

// The value of a step that the test needs but is not about. Throws otherwise.
template <typename T>
T Must(Result<T> result) {
  EXPECT_THAT(result, IsOk());
  return std::move(result).value();
}

json::Value Json(std::string_view text);

// A fixed moment, for tests to count from.
inline constexpr Instant kNoon(std::chrono::seconds(1'800'014'400));

// The directory of public test vectors, which is not part of this repository:
// $CUSTODY_VECTORS, if that is set.
std::optional<std::string> VectorsDirectory();
json::Value ReadVector(const std::string& path);

}  // namespace custody

#endif  // CORE_TESTING_TESTING_H_
