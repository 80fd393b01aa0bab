// What a gateway records about a call. The decision predicate is everything
// known before forwarding: it is signed as the authorization, stored as the
// journal's intent, and extended into the receipt.

#ifndef CORE_RECEIPT_PREDICATE_H_
#define CORE_RECEIPT_PREDICATE_H_

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/approval/rule.h"
#include "core/base/instant.h"
#include "core/base/result.h"
#include "core/dsse/envelope.h"
#include "core/grant/grant.h"
#include "core/json/value.h"
#include "core/receipt/execution.h"

namespace custody {

struct PolicyDecision {
  bool allow = false;
  std::vector<std::string> reasons;  // Policy ids.
  std::vector<std::string> errors;
  std::string policy_digest;
  bool enforced = true;  // False in observe mode.

  // The `reason` of a denied call.
  std::string DenialReason() const;
};

// What the gateway saw of a call's approval.
struct ApprovalRecord {
  int required_approvers = 1;
  FieldMap fields;
  // Absent if it is malformed or no trusted key signed it.
  std::optional<Envelope> envelope;
  std::vector<std::string> approver_keyids;
  // Why its status is `denied`. Absent if it is `approved`.
  std::optional<std::string> denial;
  Instant checked_at;
  std::optional<Instant> consumed_at;

  static Result<ApprovalRecord> FromJson(const json::Value& value);
  json::Value ToJson() const;
};

// A value that the gateway looked up for the policy.
struct Fact {
  std::string name;
  std::string tool;
  json::Value args;
  json::Value value;
  json::Value result;  // The lookup's whole answer.
  // For each of `args` that is not a constant, the call's argument that it
  // copies.
  std::map<std::string, std::string> copied_arguments;
};

struct Decision {
  std::string receipt_id;
  Instant timestamp;
  std::string tool;
  std::optional<std::string> upstream;
  json::Value args;
  std::vector<Fact> facts;
  std::vector<std::string> consumed_fact_ids;
  PolicyDecision policy;
  std::optional<ApprovalRecord> approval;
  std::optional<json::Value> operation;
  // If the call answers a tool's request for input: `previousReceiptId` and
  // `inputResponses`.
  json::Object continuation;
  bool strict = false;
};

json::Value DecisionPredicate(const Decision& decision,
                              const VerifiedGrant& grant,
                              std::string_view issuer_keyid);

// The same, for a receipt that settles the payment in the predicate `original`,
// whose issuer, parties and tool it shares.
json::Value SequelPredicate(const Decision& decision,
                            const json::Value& original);

// What a receipt adds to the decision predicate.
struct Conclusion {
  std::optional<std::string> model;
  std::optional<ApprovalRecord> approval;    // Replaces the first check's.
  std::optional<json::Value> authorization;  // Its bundle.
  std::optional<json::Value> operation;      // Replaces the authorization's.
  std::optional<json::Value> reconciliation;
  Execution execution;
};

json::Value ReceiptPredicate(json::Value decision_predicate,
                             const Conclusion& conclusion);

}  // namespace custody

#endif  // CORE_RECEIPT_PREDICATE_H_
