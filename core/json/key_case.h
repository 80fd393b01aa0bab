// Many tools match JSON keys without regard to case, so "Amount" can reach one
// as "amount" without the check that "amount" would have had.

#ifndef CORE_JSON_KEY_CASE_H_
#define CORE_JSON_KEY_CASE_H_

#include <string_view>

#include "core/base/result.h"
#include "core/json/value.h"

namespace custody::json {

// Fails if two keys of `object` differ only by case.
Status RefuseCaseTwins(const Object& object);

// The same, for every object in `value`.
Status RefuseNestedCaseTwins(const Value& value);

// Fails if a key of `object` differs only by case from `key`.
Status RefuseCaseVariantOf(std::string_view key, const Object& object);

}  // namespace custody::json

#endif  // CORE_JSON_KEY_CASE_H_
