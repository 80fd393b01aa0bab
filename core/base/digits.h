#ifndef CORE_BASE_DIGITS_H_
#define CORE_BASE_DIGITS_H_

#include <charconv>
#include <concepts>
#include <optional>
#include <string_view>
#include <system_error>

namespace custody {

// The number, if `text` is decimal digits and nothing else, and it fits.
template <std::unsigned_integral Integer>
std::optional<Integer> ParseDigits(std::string_view text) {
  Integer value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

}  // namespace custody

#endif  // CORE_BASE_DIGITS_H_
