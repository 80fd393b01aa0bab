#ifndef CORE_PERATHOS_SHAPE_H_
#define CORE_PERATHOS_SHAPE_H_

#include <optional>
#include <string_view>

#include "core/json/value.h"

namespace custody::perathos {

// The first field that a receipt of its kind lacks or holds in another shape.
// Those that the chain and signature rules judge are left to them.
std::optional<std::string_view> MisshapenField(const json::Value& receipt);

}  // namespace custody::perathos

#endif  // CORE_PERATHOS_SHAPE_H_
