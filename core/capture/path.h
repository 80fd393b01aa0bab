#ifndef CORE_CAPTURE_PATH_H_
#define CORE_CAPTURE_PATH_H_

#include <string>
#include <vector>

#include "core/json/value.h"

namespace custody {

// Object keys, from the root of a predicate. A path never enters an array.
using Path = std::vector<std::string>;

bool IsAtOrUnder(const Path& path, const Path& prefix);

// The segments joined by dots, with any unusual one quoted.
std::string DisplayPath(const Path& path);

// Null if there is nothing at `path`.
const json::Value* FindAt(const json::Value& root, const Path& path);
json::Value* FindAt(json::Value& root, const Path& path);

}  // namespace custody

#endif  // CORE_CAPTURE_PATH_H_
