#ifndef CORE_VERIFY_BINDING_H_
#define CORE_VERIFY_BINDING_H_

#include "core/base/result.h"
#include "core/json/value.h"

namespace custody::checks {

// Fails unless the value that a provider's delivery names with `bind` is in the
// result: anywhere in its text or, with `whole`, as a whole string or number.
Status CheckDeliveryBinding(const json::Value& delivery,
                            const json::Value& result, bool whole);

}  // namespace custody::checks

#endif  // CORE_VERIFY_BINDING_H_
