#ifndef CORE_BASE_INSTANT_H_
#define CORE_BASE_INSTANT_H_

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace custody {

// The signed formats compare times to the millisecond.
using Duration = std::chrono::milliseconds;
using Instant = std::chrono::sys_time<Duration>;

// Writes YYYY-MM-DDTHH:MM:SS.mmmZ. The year must be from 0 to 9999.
std::string FormatInstant(Instant instant);

// Reads YYYY-MM-DDTHH:MM:SS, an optional fraction, then Z or an offset such as
// +01:00. The date must exist. Digits beyond the millisecond are dropped.
std::optional<Instant> ParseInstant(std::string_view text);

}  // namespace custody

#endif  // CORE_BASE_INSTANT_H_
