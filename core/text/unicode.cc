#include "core/text/unicode.h"

#include <utf8proc.h>

#include <array>
#include <ranges>
#include <span>

#include "core/base/format.h"
#include "core/text/utf8.h"

namespace custody {
namespace {

bool IsVisible(char32_t c) {
  if (c < 0x80) return c >= 0x20 && c != 0x7F;
  const utf8proc_property_t* property =
      utf8proc_get_property(static_cast<utf8proc_int32_t>(c));
  switch (property->category) {
    case UTF8PROC_CATEGORY_CC:
    case UTF8PROC_CATEGORY_CF:
    case UTF8PROC_CATEGORY_CN:
    case UTF8PROC_CATEGORY_CO:
    case UTF8PROC_CATEGORY_CS:
    case UTF8PROC_CATEGORY_ZL:
    case UTF8PROC_CATEGORY_ZP:
    case UTF8PROC_CATEGORY_ZS:
      return false;
    default:
      return property->ignorable == 0;
  }
}

}  // namespace

std::string FoldCase(std::string_view text) {
  std::string folded;
  while (!text.empty()) {
    if (const char ascii = text.front(); (ascii & 0x80) == 0) {
      folded += ascii >= 'A' && ascii <= 'Z'
                    ? static_cast<char>(ascii - 'A' + 'a')
                    : ascii;
      text.remove_prefix(1);
      continue;
    }
    const auto c = static_cast<utf8proc_int32_t>(
        TakeCodePoint(text).value_or(kReplacementCharacter));
    // Upper then lower case joins the dotted and dotless i with the plain one.
    const utf8proc_int32_t lower = utf8proc_tolower(utf8proc_toupper(c));
    std::array<utf8proc_int32_t, 4> parts{};
    const utf8proc_ssize_t count = utf8proc_decompose_char(
        lower, parts.data(), parts.size(), UTF8PROC_CASEFOLD, nullptr);
    for (const utf8proc_int32_t part : std::span(parts).first(count)) {
      AppendCodePoint(part, folded);
    }
  }
  return folded;
}

std::string Printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const char32_t c = TakeCodePoint(text).value_or(kReplacementCharacter);
    if (IsVisible(c)) {
      AppendCodePoint(c, shown);
      continue;
    }
    std::string character;
    AppendCodePoint(c, character);
    for (const char16_t unit : ToUtf16(character)) {
      shown += Format("\\u{:04x}", static_cast<unsigned>(unit));
    }
  }
  return shown;
}

std::string PrintableLines(std::string_view text) {
  const auto printable = [](auto line) {
    return Printable(std::string_view(line));
  };
  return Join(text | std::views::split('\n') | std::views::transform(printable),
              "\n");
}

}  // namespace custody
