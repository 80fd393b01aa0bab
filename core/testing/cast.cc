#include "core/testing/cast.h"

#include <utility>

namespace custody {

Grant Cast::GrantOf(std::vector<std::string> scopes) {
  return {.principal = "user_1",
          .agent = "support",
          .scopes = std::move(scopes),
          .issued_at = kNoon - std::chrono::hours(1),
          .expires_at = kNoon + std::chrono::hours(1)};
}

ApprovalStatement Cast::ApprovalOf(std::string_view tool,
                                   const json::Value& args,
                                   const FieldMap& fields) {
  const CallView call{
      .principal = "user_1", .agent = "support", .tool = tool, .args = args};
  return {.id = RandomUuid(),
          .call = Must(CallBinding::Of(call, fields)),
          .issued_at = kNoon,
          .expires_at = kNoon + std::chrono::minutes(5)};
}

json::Value Cast::SignedBy(const ApprovalStatement& statement,
                           std::initializer_list<const PrivateKey*> keys) {
  Envelope envelope = statement.SignWith(**keys.begin());
  for (const PrivateKey* key : keys) Countersign(envelope, *key);
  return envelope.ToJson();
}

Trust Cast::MakeTrust() const {
  Trust trust;
  trust.issuers.Add(gateway.public_key());
  trust.principals.Add(principal.public_key());
  trust.approvers.Add(first.public_key());
  trust.approvers.Add(second.public_key());
  trust.logs.Add(log.public_key());
  return trust;
}

}  // namespace custody
