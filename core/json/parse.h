#ifndef CORE_JSON_PARSE_H_
#define CORE_JSON_PARSE_H_

#include <optional>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/json/value.h"

namespace custody::json {

// How deep a message from an agent or an upstream may nest.
inline constexpr int kMaxMessageDepth = 128;
// How deep anything may nest: a message, and the receipt wrapped around it.
inline constexpr int kMaxDepth = kMaxMessageDepth + 16;

// Parses JSON that every parser would read alike: a duplicate key or invalid
// UTF-8 is an error. An escaped lone surrogate is kept. A syntax error gives
// its line and column, and never quotes the text.
Result<Value> Parse(std::string_view text, int max_depth = kMaxDepth);

struct Reading {
  // As JavaScript reads it: the last duplicate wins, stray bytes become U+FFFD.
  Value value;
  // Why another parser might read something else, if one might.
  std::optional<std::string> ambiguity;
};

// Parses JSON that needs an answer or a record even if Parse would refuse it.
Result<Reading> ParseLeniently(std::string_view text,
                               int max_depth = kMaxDepth);

}  // namespace custody::json

#endif  // CORE_JSON_PARSE_H_
