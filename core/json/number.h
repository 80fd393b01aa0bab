#ifndef CORE_JSON_NUMBER_H_
#define CORE_JSON_NUMBER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace custody::json {

inline constexpr int64_t kMaxSafeInteger = (int64_t{1} << 53) - 1;

// A JSON number, kept as it was written so that no digit is lost on the way
// from an agent to a tool or a receipt.
class Number {
 public:
  // `text` must follow JSON's grammar for numbers.
  explicit Number(std::string text) : text_(std::move(text)) {}

  const std::string& text() const { return text_; }

  // The nearest double as ECMAScript prints it, or "null" if it overflows.
  std::string Canonical() const;

  // True if the number is too large for a double.
  bool Overflows() const;

  // True if Canonical() has the same value, as for 1.0 and 0.1 but not for
  // 9007199254740993.
  bool SurvivesCanonicalForm() const;

  // The value times 10^`decimals`, if that is exactly a 64-bit integer.
  std::optional<int64_t> ToInteger(int decimals = 0) const;

 private:
  std::string text_;
};

}  // namespace custody::json

#endif  // CORE_JSON_NUMBER_H_
