#include "core/json/number.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <string_view>
#include <system_error>

#include "core/base/format.h"

namespace custody::json {
namespace {

// The exact value 0.<digits> * 10^point. `digits` neither starts nor ends with
// a zero, so equal values have equal members.
struct Decimal {
  bool negative = false;
  std::string digits;
  int64_t point = 0;

  bool operator==(const Decimal&) const = default;
};

int64_t ReadExponent(std::string_view text) {
  // Beyond any double, and beyond the length of any text that we accept.
  constexpr int64_t kCeiling = 1'000'000'000'000;
  int64_t magnitude = 0;
  for (const char c : text) {
    if (c >= '0') magnitude = std::min(kCeiling, magnitude * 10 + (c - '0'));
  }
  return text.starts_with('-') ? -magnitude : magnitude;
}

Decimal ReadDecimal(std::string_view text) {
  Decimal value{.negative = text.starts_with('-')};
  if (value.negative) text.remove_prefix(1);
  if (const size_t e = text.find_first_of("eE"); e != std::string_view::npos) {
    value.point = ReadExponent(text.substr(e + 1));
    text = text.substr(0, e);
  }
  value.point += static_cast<int64_t>(std::min(text.find('.'), text.size()));
  value.digits = text;
  std::erase(value.digits, '.');

  const size_t first = value.digits.find_first_not_of('0');
  if (first == std::string::npos) return {};
  value.digits.erase(value.digits.find_last_not_of('0') + 1).erase(0, first);
  value.point -= static_cast<int64_t>(first);
  return value;
}

// The shortest decimal that reads back as the double nearest to `text`.
std::optional<Decimal> NearestDouble(std::string_view text) {
  double value = 0;
  if (std::from_chars(text.begin(), text.end(), value).ec != std::errc()) {
    if (ReadDecimal(text).point > 0) return std::nullopt;
    return Decimal{};  // Too close to zero.
  }
  std::array<char, 32> buffer{};
  const char* end = std::to_chars(buffer.begin(), buffer.end(), value,
                                  std::chars_format::scientific)
                        .ptr;
  return ReadDecimal(std::string_view(buffer.begin(), end));
}

// ECMAScript's Number::toString.
std::string Print(const Decimal& value) {
  if (value.digits.empty()) return "0";
  std::string text = value.digits;
  const int64_t length = std::ssize(text);
  if (value.point > 21 || value.point <= -6) {
    if (length > 1) text.insert(1, ".");
    text += Format("e{:+}", value.point - 1);
  } else if (value.point >= length) {
    text.append(value.point - length, '0');
  } else if (value.point > 0) {
    text.insert(value.point, ".");
  } else {
    text.insert(0, "0." + std::string(-value.point, '0'));
  }
  return value.negative ? "-" + text : text;
}

// Most numbers are integers that a double holds, and are canonical as written.
bool IsShortInteger(std::string_view text) {
  return text.size() <= 15 && text != "-0" &&
         std::ranges::none_of(
             text, [](char c) { return c == '.' || c == 'e' || c == 'E'; });
}

}  // namespace

std::string Number::Canonical() const {
  if (IsShortInteger(text_)) return text_;
  const auto nearest = NearestDouble(text_);
  return nearest ? Print(*nearest) : "null";
}

bool Number::Overflows() const {
  return !IsShortInteger(text_) && !NearestDouble(text_);
}

bool Number::SurvivesCanonicalForm() const {
  return IsShortInteger(text_) || NearestDouble(text_) == ReadDecimal(text_);
}

std::optional<int64_t> Number::ToInteger(int decimals) const {
  const Decimal value = ReadDecimal(text_);
  if (value.digits.empty()) return 0;
  const int64_t length = value.point + decimals;
  if (length < std::ssize(value.digits) || length > 19) return std::nullopt;

  std::string digits = value.digits;
  digits.resize(length, '0');
  if (value.negative) digits.insert(0, "-");
  int64_t integer = 0;
  const std::string_view view = digits;
  if (std::from_chars(view.begin(), view.end(), integer).ec != std::errc()) {
    return std::nullopt;
  }
  return integer;
}

}  // namespace custody::json
