#include <algorithm>
#include <set>

#include "core/approval/verify.h"
#include "core/base/instant.h"
#include "core/verify/checks.h"

namespace custody::checks {
namespace {

Status CheckSpentBeforeForwarding(const ApprovalRecord& record,
                                  const json::Value& predicate) {
  if (record.denial || !record.consumed_at) {
    return Fail("the call was forwarded without a consumed approval");
  }
  const auto arrived = ParseInstant(predicate["timestamp"].text());
  if (!arrived || *arrived > record.checked_at ||
      record.checked_at > *record.consumed_at) {
    return Fail("arrival, check and consumption are out of order");
  }
  return {};
}

}  // namespace

Result<SignedApproval> VerifyRecordedSigners(const Case& receipt,
                                             const ApprovalRecord& record,
                                             const json::Value& envelope) {
  ASSIGN_OR_RETURN(
      SignedApproval approval,
      SignedApproval::Verify(envelope, receipt.trust.approvers,
                             record.required_approvers, &receipt.cache));
  const std::set<std::string_view> listed(record.approver_keyids.begin(),
                                          record.approver_keyids.end());
  if (std::ssize(listed) < record.required_approvers) {
    return Fail("the record lists fewer approvers than it requires");
  }
  for (const std::string_view keyid : listed) {
    if (!std::ranges::contains(approval.envelope().signatures, keyid,
                               &Signature::keyid)) {
      return Fail("the record lists {}, which is not a trusted signer",
                  ShortId(keyid));
    }
  }
  return approval;
}

void CheckApproval(const Case& receipt) {
  if (!receipt.parts.approval) return;
  const ApprovalRecord& record = *receipt.parts.approval;
  const json::Value& predicate = receipt.predicate;
  Report& report = receipt.report;
  constexpr std::string_view kConsistent = "approval consistent with execution";
  if (!WasForwarded(receipt.parts.status)) {
    report.Add(kConsistent, true, "not forwarded");
    return;
  }
  report.Add(kConsistent, CheckSpentBeforeForwarding(record, predicate));
  if (record.denial) return;

  const json::Value& envelope = predicate["approval"]["envelope"];
  report.Add("approval signatures (human keys)",
             VerifyRecordedSigners(receipt, record, envelope),
             Format("{} required", record.required_approvers));
  // The statement is examined even if the record misreports who signed it.
  const auto approval =
      SignedApproval::Verify(envelope, receipt.trust.approvers,
                             record.required_approvers, &receipt.cache);
  if (!approval) return;

  const ApprovalStatement& statement = approval->statement();
  const Instant forwarded = record.consumed_at.value_or(record.checked_at);
  report.Add("approval valid at forward time",
             statement.CheckWindow(record.checked_at).and_then([&] {
               return statement.CheckWindow(forwarded);
             }));
  const CallView call{.principal = predicate["principal"]["id"].text(),
                      .agent = predicate["agent"]["id"].text(),
                      .tool = predicate["tool"]["name"].text(),
                      .args = predicate["request"]["args"]};
  report.Add(
      "approval payload binding",
      VerifiedApproval::Verify(*approval, call, record.fields, forwarded));
}

}  // namespace custody::checks
