#include "core/approval/ambiguity.h"

#include "core/json/key_case.h"

namespace custody {

Status RefuseAmbiguousForApproval(const json::Value& args,
                                  const FieldMap& fields) {
  for (const std::string_view field : kActionFields) {
    RETURN_IF_ERROR(
        json::RefuseCaseVariantOf(fields.ArgumentFor(field), args.members()));
  }
  return json::RefuseNestedCaseTwins(args);
}

}  // namespace custody
