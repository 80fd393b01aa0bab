// Strings in this project are WTF-8: UTF-8 that may also hold lone surrogates,
// because JSON can express them and digests cover them.

#ifndef CORE_TEXT_UTF8_H_
#define CORE_TEXT_UTF8_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace custody {

inline constexpr char32_t kReplacementCharacter = 0xFFFD;

constexpr bool IsSurrogate(char32_t c) { return c >= 0xD800 && c <= 0xDFFF; }

// Removes the first character of non-empty `text` and returns it. If `text`
// does not start with one, removes a byte and returns nothing.
std::optional<char32_t> TakeCodePoint(std::string_view& text);

void AppendCodePoint(char32_t c, std::string& out);

// The UTF-16 code units of `text`, with U+FFFD for each stray byte.
std::u16string ToUtf16(std::string_view text);

// True if `text` is strict UTF-8, with no lone surrogate.
bool IsUtf8(std::string_view text);

// Replaces stray bytes and lone surrogates with U+FFFD.
std::string ToUtf8(std::string_view text);

std::string_view WithoutByteOrderMark(std::string_view text);

}  // namespace custody

#endif  // CORE_TEXT_UTF8_H_
