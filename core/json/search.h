#ifndef CORE_JSON_SEARCH_H_
#define CORE_JSON_SEARCH_H_

#include <functional>

#include "core/json/value.h"

namespace custody::json {

// The first value that `matches`, among `root` and everything inside it.
const Value* FindNested(const Value& root,
                        const std::function<bool(const Value&)>& matches);

}  // namespace custody::json

#endif  // CORE_JSON_SEARCH_H_
