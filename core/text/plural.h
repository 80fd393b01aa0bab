// Words that agree with a number.

#ifndef CORE_TEXT_PLURAL_H_
#define CORE_TEXT_PLURAL_H_

#include <string>
#include <string_view>

#include "core/base/format.h"

namespace custody {

// `one` for a count of 1, and otherwise `many`, by default `one` with an "s".
template <typename Number>
std::string FormFor(Number count, std::string_view one,
                    std::string_view many = "") {
  if (count == 1) return std::string(one);
  return many.empty() ? Format("{}s", one) : std::string(many);
}

// The same, after the count: "1 leaf", "2 leaves".
template <typename Number>
std::string Counted(Number count, std::string_view one,
                    std::string_view many = "") {
  return Format("{} {}", count, FormFor(count, one, many));
}

}  // namespace custody

#endif  // CORE_TEXT_PLURAL_H_
