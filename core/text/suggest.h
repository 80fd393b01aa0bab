#ifndef CORE_TEXT_SUGGEST_H_
#define CORE_TEXT_SUGGEST_H_

#include <span>
#include <string>
#include <string_view>

namespace custody {

// Returns `; did you mean "<name>"?` for the known name that `given` is most
// likely a slip for, or an empty string if none is close.
std::string DidYouMean(std::string_view given,
                       std::span<const std::string> known);

}  // namespace custody

#endif  // CORE_TEXT_SUGGEST_H_
