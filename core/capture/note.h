#ifndef CORE_CAPTURE_NOTE_H_
#define CORE_CAPTURE_NOTE_H_

#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/capture/path.h"
#include "core/json/value.h"

namespace custody {

// What a private receipt calls a tool that no upstream offers.
inline constexpr std::string_view kMaskedToolName = "(unknown tool)";

// The paths that a predicate's `capture` note says are withheld, in its order.
// Fails if the note is malformed, nests one path in another, or names a part
// that every reader must be able to see.
Result<std::vector<Path>> ReadWithheldPaths(const json::Value& predicate);

}  // namespace custody

#endif  // CORE_CAPTURE_NOTE_H_
