#ifndef CORE_APPROVAL_AMBIGUITY_H_
#define CORE_APPROVAL_AMBIGUITY_H_

#include "core/approval/rule.h"
#include "core/base/result.h"
#include "core/json/value.h"

namespace custody {

// Fails if a tool that ignores the case of keys could act on something other
// than what an approver of `args` was shown.
Status RefuseAmbiguousForApproval(const json::Value& args,
                                  const FieldMap& fields);

}  // namespace custody

#endif  // CORE_APPROVAL_AMBIGUITY_H_
