#ifndef SERVICES_GATEWAY_POLICY_COMPLEXITY_H_
#define SERVICES_GATEWAY_POLICY_COMPLEXITY_H_

#include <string_view>

#include "core/base/result.h"

namespace custody {

// Cedar parses by recursion, without a limit of its own. Fails, with a message
// that starts "<line>:1: ", for a policy that could exhaust the stack.
Status CheckComplexity(std::string_view policies);

}  // namespace custody

#endif  // SERVICES_GATEWAY_POLICY_COMPLEXITY_H_
