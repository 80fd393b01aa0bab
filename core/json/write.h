#ifndef CORE_JSON_WRITE_H_
#define CORE_JSON_WRITE_H_

#include <string>
#include <string_view>

#include "core/json/value.h"

namespace custody::json {

// The form that digests and log leaves use. It is JavaScript's, not RFC 8785's:
// keys that are array indexes come first, in numeric order, then the rest by
// UTF-16 code unit. Numbers are printed as the nearest double.
std::string Canonical(const Value& value);

// Canonical, but with each number as it was written: the form that we sign.
std::string CanonicalWithDigits(const Value& value);

// Members in their own order and numbers as written: the form that we relay.
std::string Compact(const Value& value);

// Compact, indented by two spaces, with no final newline.
std::string Pretty(const Value& value);

// For people: a string as it is, and anything else as Compact.
std::string Display(const Value& value);

// `text` as a JSON string.
std::string Quote(std::string_view text);

// True if both have the same members with the same digits, in any order.
bool Same(const Value& a, const Value& b);

}  // namespace custody::json

#endif  // CORE_JSON_WRITE_H_
