// Text operations that need Unicode's character tables.

#ifndef CORE_TEXT_UNICODE_H_
#define CORE_TEXT_UNICODE_H_

#include <string>
#include <string_view>

namespace custody {

// Maps two strings to the same one if a common case-insensitive matcher (Go's,
// Java's, .NET's or Unicode full folding) could take them for each other.
std::string FoldCase(std::string_view text);

// Makes `text` safe to show on one line of a terminal. Controls, line breaks,
// and invisible or direction-changing characters become \uXXXX, so that JSON
// text keeps its value.
std::string Printable(std::string_view text);

// Printable, for text that has several lines of its own.
std::string PrintableLines(std::string_view text);

}  // namespace custody

#endif  // CORE_TEXT_UNICODE_H_
