#include "core/text/utf8.h"

#include <array>
#include <bit>
#include <cstdint>

namespace custody {

std::optional<char32_t> TakeCodePoint(std::string_view& text) {
  const std::string_view whole = text;
  const auto lead = static_cast<uint8_t>(whole.front());
  text.remove_prefix(1);
  if (lead < 0x80) return lead;

  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > whole.size()) return std::nullopt;
  char32_t c = lead & (0x7FU >> length);
  for (const char byte : whole.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return std::nullopt;
    c = (c << 6) | (byte & 0x3F);
  }
  constexpr std::array<char32_t, 5> kSmallest = {0, 0, 0x80, 0x800, 0x10000};
  if (c < kSmallest[length] || c > 0x10FFFF) return std::nullopt;
  text.remove_prefix(length - 1);
  return c;
}

void AppendCodePoint(char32_t c, std::string& out) {
  if (c < 0x80) {
    out += static_cast<char>(c);
    return;
  }
  const int trailing = c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
  out += static_cast<char>((0xFF80U >> trailing) | (c >> (6 * trailing)));
  for (int shift = 6 * (trailing - 1); shift >= 0; shift -= 6) {
    out += static_cast<char>(0x80 | ((c >> shift) & 0x3F));
  }
}

std::u16string ToUtf16(std::string_view text) {
  std::u16string units;
  while (!text.empty()) {
    const char32_t c = TakeCodePoint(text).value_or(kReplacementCharacter);
    if (c < 0x10000) {
      units += static_cast<char16_t>(c);
    } else {
      units += static_cast<char16_t>(0xD800 + ((c - 0x10000) >> 10));
      units += static_cast<char16_t>(0xDC00 + (c & 0x3FF));
    }
  }
  return units;
}

bool IsUtf8(std::string_view text) {
  while (!text.empty()) {
    const auto c = TakeCodePoint(text);
    if (!c || IsSurrogate(*c)) return false;
  }
  return true;
}

std::string ToUtf8(std::string_view text) {
  std::string clean;
  while (!text.empty()) {
    const auto c = TakeCodePoint(text);
    AppendCodePoint(c && !IsSurrogate(*c) ? *c : kReplacementCharacter, clean);
  }
  return clean;
}

std::string_view WithoutByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.starts_with(kMark) ? text.substr(kMark.size()) : text;
}

}  // namespace custody
