#include "core/base/instant.h"
#include "core/json/write.h"
#include "core/receipt/statement.h"
#include "core/verify/checks.h"

namespace custody::checks {
namespace {

bool NamesThisCall(const json::Value& before, const json::Value& after) {
  return SameMembers(before, after, {"receiptId"}) &&
         SameMembers(before["tool"], after["tool"], {"name"}) &&
         SameMembers(before["request"], after["request"], {"argsDigest"}) &&
         SameMembers(before["agent"], after["agent"], {"id"}) &&
         SameMembers(before["principal"], after["principal"], {"id"}) &&
         LetsCallThrough(before["policy"]);
}

// The log must have committed to the same story that the receipt tells.
Status CheckSharedParts(const json::Value& before, const json::Value& after) {
  if (!json::Same(before["subject"], after["subject"])) {
    return Fail("the subject differs");
  }
  for (const std::string_view part :
       {"timestamp", "issuer", "principal", "agent", "delegation", "tool",
        "request", "facts", "consumed", "policy"}) {
    if (!json::Same(before["predicate"][part], after["predicate"][part])) {
      return Fail("{} differs", part);
    }
  }
  return {};
}

bool CarriesSameApproval(const json::Value& before, const json::Value& after) {
  return before.object() != nullptr && after.object() != nullptr &&
         SameMembers(before, after,
                     {"envelope", "requiredApprovers", "fields"});
}

// Returns false if the envelope is withheld, so that only the record was
// checked.
Result<bool> CheckFirstApproval(const Case& receipt, const json::Value& first) {
  ASSIGN_OR_RETURN(const ApprovalRecord record,
                   ApprovalRecord::FromJson(first));
  if (record.denial) return Fail("its status is not approved");
  const auto arrived = ParseInstant(receipt.predicate["timestamp"].text());
  const auto& last = receipt.parts.approval;
  if (!arrived || !last || record.checked_at < *arrived ||
      record.checked_at > last->checked_at) {
    return Fail("it was not checked between arrival and forwarding");
  }
  const bool shared = CarriesSameApproval(first, receipt.predicate["approval"]);
  const json::Value& envelope =
      (shared ? receipt.restored.predicate()["approval"] : first)["envelope"];
  if (IsCommitment(envelope) &&
      receipt.restored.RegionAt({"request", "args"}).withheld > 0) {
    RETURN_IF_ERROR(CheckEnoughListed(record));
    return false;
  }
  ASSIGN_OR_RETURN(const SignedApproval approval,
                   VerifyRecordedSigners(receipt, record, envelope));
  RETURN_IF_ERROR(approval.statement().CheckWindow(record.checked_at));
  return true;
}

// Positions in two different trees would say nothing about order.
Status CheckSameLog(const Case& receipt, const TreeHead& head) {
  const auto receipt_head = VerifyHead(receipt, receipt.bundle);
  if (receipt_head && receipt_head->head.log_id != head.log_id) {
    return Fail("the two tree heads name different logs");
  }
  return receipt.trust.log_copy ? CompareWithLogCopy(receipt.trust, head)
                                : Status();
}

void CheckLogged(const Case& receipt, const json::Value& bundle) {
  Report& report = receipt.report;
  const auto trusted = VerifyHead(receipt, bundle);
  if (!report.Add("authorization tree head signature", trusted,
                  trusted ? trusted->signed_by : "")) {
    return;
  }
  report.Add("authorization log inclusion proof",
             VerifyInclusion(bundle, trusted->head));
  report.Add("authorization logged before execution",
             Precedes(bundle, receipt.bundle));
  report.Add("authorization is in the same log",
             CheckSameLog(receipt, trusted->head));
}

}  // namespace

bool Precedes(const json::Value& earlier, const json::Value& later) {
  const auto a = InclusionProof::FromJson(earlier["inclusion"]);
  const auto b = InclusionProof::FromJson(later["inclusion"]);
  return a && b && a->leaf_index < b->leaf_index &&
         a->tree_size <= b->tree_size;
}

void CheckAuthorization(const Case& receipt) {
  if (!receipt.predicate.Has("authorization")) return;
  Report& report = receipt.report;
  const json::Value& bundle = receipt.predicate["authorization"];
  const auto opened = OpenAuthorization(bundle, receipt.trust.issuers);
  constexpr std::string_view kSigned = "authorization signature (issuer key)";
  if (!opened) {
    report.Add(kSigned, opened);
    return;
  }
  report.Add(kSigned, opened->signer == receipt.signer,
             Format("keyid {}", ShortId(opened->signer)));

  const json::Value& before = opened->statement["predicate"];
  const json::Value& after = receipt.predicate;
  report.Add("authorization names this call", NamesThisCall(before, after));
  report.Add("authorization agrees with the receipt",
             CheckSharedParts(opened->statement, receipt.statement));
  if (before.Has("approval") || after.Has("approval")) {
    report.Add("authorization carries this approval",
               CarriesSameApproval(before["approval"], after["approval"]));
    if (WasForwarded(receipt.parts.status)) {
      constexpr std::string_view kValid = "authorization approval was valid";
      const Result<bool> proven =
          CheckFirstApproval(receipt, before["approval"]);
      if (proven == false) {
        report.AddCommitted(kValid, 1);
      } else {
        report.Add(kValid, proven);
      }
    }
  }
  if (before.Has("operation") || after.Has("operation")) {
    const json::Value& submitted = before["operation"];
    report.Add("authorization names this operation",
               IsValidOperation(submitted) &&
                   submitted["status"].text() == "submitted" &&
                   OperationsAgree(submitted, after["operation"]));
  }
  CheckLogged(receipt, bundle);
}

}  // namespace custody::checks
