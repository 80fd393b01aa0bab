#ifndef CORE_JSON_SEARCH_H_
#define CORE_JSON_SEARCH_H_

#include <functional>

#include "core/json/value.h"

namespace custody::json {

// The first value that `matches`, among `root` and everything inside it.
const Value* FindNested(const Value& root,
                        const std::function<bool(const Value&)>& matches);

// The member at a path such as "data.status", or null. It enters no array.
const Value& At(const Value& root, std::string_view dotted_path);

}  // namespace custody::json

#endif  // CORE_JSON_SEARCH_H_
