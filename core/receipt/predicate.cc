#include "core/receipt/predicate.h"

#include <utility>

#include "core/base/version.h"
#include "core/crypto/hash.h"
#include "core/dsse/payload.h"

namespace custody {
namespace {

json::Object Part(std::string_view provenance) {
  return json::Object().Set("provenance", provenance);
}

json::Value PolicyPart(const PolicyDecision& policy) {
  json::Object part = Part("observed")
                          .Set("decision", policy.allow ? "allow" : "deny")
                          .Set("reasons", policy.reasons)
                          .Set("errors", policy.errors)
                          .Set("policyDigest", policy.policy_digest);
  if (!policy.enforced) part.Set("enforced", false);
  return part;
}

json::Value FactsPart(const std::vector<Fact>& facts) {
  json::Object part;
  for (const Fact& fact : facts) {
    part.Set(fact.name, Part("observed")
                            .Set("tool", fact.tool)
                            .Set("args", fact.args)
                            .Set("value", fact.value)
                            .Set("resultDigest", Digest(fact.result)));
  }
  return part;
}

json::Object OwnParts(const Decision& decision, std::string_view issuer_keyid) {
  json::Object issuer = json::Object()
                            .Set("kind", "gateway")
                            .Set("keyid", issuer_keyid)
                            .Set("version", kVersion);
  if (decision.strict) issuer.Set("strict", true);
  json::Object request = Part("claimed")
                             .Set("args", decision.args)
                             .Set("argsDigest", Digest(decision.args));
  if (!decision.continuation.empty()) {
    request.Set("continuation", decision.continuation);
  }
  json::Object predicate =
      json::Object()
          .Set("receiptId", decision.receipt_id)
          .Set("timestamp", FormatInstant(decision.timestamp))
          .Set("issuer", std::move(issuer))
          .Set("request", std::move(request))
          .Set("facts", FactsPart(decision.facts))
          .Set("policy", PolicyPart(decision.policy));
  if (decision.approval) predicate.Set("approval", decision.approval->ToJson());
  if (decision.operation) predicate.Set("operation", *decision.operation);
  return predicate;
}

}  // namespace

std::string PolicyDecision::DenialReason() const {
  std::vector<std::string> parts = reasons;
  parts.append_range(errors);
  return parts.empty() ? "no permit policy matched" : Join(parts, "; ");
}

Result<ApprovalRecord> ApprovalRecord::FromJson(const json::Value& value) {
  ApprovalRecord record;
  const std::string_view status = value["status"].text();
  const int64_t required =
      value["requiredApprovers"].safe_integer().value_or(0);
  auto keyids = value["approverKeyids"].strings();
  if ((status != "approved" && status != "denied") || required < 1 ||
      required > kMaxApprovers || !keyids ||
      value["provenance"].text() != "observed") {
    return Fail("the approval record is malformed");
  }
  record.required_approvers = static_cast<int>(required);
  record.approver_keyids = *std::move(keyids);
  if (status == "denied") record.denial = value["reason"].text();
  if (auto envelope = Envelope::FromJson(value["envelope"])) {
    record.envelope = *std::move(envelope);
  }
  if (value.Has("fields")) {
    ASSIGN_OR_RETURN(record.fields,
                     InContext("fields", FieldMap::FromJson(value["fields"])));
  }
  ASSIGN_OR_RETURN(record.checked_at, ReadInstant(value, "checkedAt"));
  if (value.Has("consumedAt")) {
    ASSIGN_OR_RETURN(record.consumed_at, ReadInstant(value, "consumedAt"));
  }
  return record;
}

json::Value ApprovalRecord::ToJson() const {
  json::Object part = Part("observed")
                          .Set("status", denial ? "denied" : "approved")
                          .Set("requiredApprovers", required_approvers)
                          .Set("approverKeyids", approver_keyids)
                          .Set("checkedAt", FormatInstant(checked_at));
  if (envelope) part.Set("envelope", envelope->ToJson());
  if (!fields.entries().empty()) part.Set("fields", fields.ToJson());
  if (denial) part.Set("reason", *denial);
  if (consumed_at) part.Set("consumedAt", FormatInstant(*consumed_at));
  return part;
}

json::Value DecisionPredicate(const Decision& decision,
                              const VerifiedGrant& grant,
                              std::string_view issuer_keyid) {
  json::Object tool = Part("observed").Set("name", decision.tool);
  if (decision.upstream) tool.Set("upstream", *decision.upstream);
  return OwnParts(decision, issuer_keyid)
      .Set("principal", Part("attested")
                            .Set("id", grant.grant().principal)
                            .Set("keyid", grant.principal_keyid()))
      .Set("agent", Part("attested").Set("id", grant.grant().agent))
      .Set("delegation",
           Part("attested").Set("envelope", grant.envelope().ToJson()))
      .Set("tool", std::move(tool))
      .Set("consumed",
           Part("observed").Set("factIds", decision.consumed_fact_ids));
}

json::Value SequelPredicate(const Decision& decision,
                            const json::Value& original) {
  json::Object predicate =
      OwnParts(decision, original["issuer"]["keyid"].text());
  for (const char* part : {"principal", "agent", "delegation", "tool"}) {
    predicate.Set(part, original[part]);
  }
  return predicate;
}

json::Value ReceiptPredicate(json::Value decision_predicate,
                             const Conclusion& conclusion) {
  json::Object& predicate = *decision_predicate.object();
  const json::Value model =
      conclusion.model ? *conclusion.model : json::Value();
  predicate
      .Set("session",
           Part("claimed").Set("id", nullptr).Set("toolUseId", nullptr))
      .Set("model", Part("claimed").Set("id", model))
      .Set("execution", conclusion.execution.ToJson());
  if (conclusion.approval) {
    predicate.Set("approval", conclusion.approval->ToJson());
  }
  if (conclusion.authorization) {
    predicate.Set("authorization", *conclusion.authorization);
  }
  if (conclusion.operation) predicate.Set("operation", *conclusion.operation);
  if (conclusion.reconciliation) {
    predicate.Set("reconciliation", *conclusion.reconciliation);
  }
  return decision_predicate;
}

}  // namespace custody
