#include <algorithm>
#include <set>

#include "core/approval/verify.h"
#include "core/base/instant.h"
#include "core/json/write.h"
#include "core/text/plural.h"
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

// What can be compared while some arguments are withheld.
Status CheckVisibleBinding(const Case& receipt, const CallView& call,
                           const SignedApproval& approval,
                           const FieldMap& fields) {
  const CallBinding& approved = approval.statement().call;
  CallBinding visible = approved;
  visible.principal = call.principal;
  visible.agent = call.agent;
  if (call.tool != kMaskedToolName) visible.tool = call.tool;
  const auto in_clear = [&](std::string_view field) -> const json::Value* {
    const Path path = {"request", "args",
                       std::string(fields.ArgumentFor(field))};
    return receipt.restored.RegionAt(path).missing > 0
               ? nullptr
               : call.args.members().Find(path.back());
  };
  if (const json::Value* amount = in_clear("amount")) {
    visible.amount = amount->safe_integer();
  }
  if (const json::Value* currency = in_clear("currency")) {
    visible.currency = currency->text();
  }
  if (const json::Value* payee = in_clear("beneficiary")) {
    visible.beneficiary = payee->text();
  }
  return approved.Matches(visible);
}

// Fails unless the approval is of this call, as far as the reader can see it.
Status CheckBinding(const Case& receipt, const SignedApproval& approval,
                    const ApprovalRecord& record) {
  const json::Value& predicate = receipt.restored.predicate();
  const CallView call{.principal = predicate["principal"]["id"].text(),
                      .agent = predicate["agent"]["id"].text(),
                      .tool = predicate["tool"]["name"].text(),
                      .args = predicate["request"]["args"]};
  const Region args = receipt.restored.RegionAt({"request", "args"});
  RETURN_IF_ERROR(args.sound);
  if (args.missing > 0) {
    return CheckVisibleBinding(receipt, call, approval, record.fields);
  }
  RETURN_IF_ERROR(
      VerifiedApproval::Verify(approval, call, record.fields,
                               record.consumed_at.value_or(record.checked_at)));
  return {};
}

const json::Value& RestoredEnvelope(const Case& receipt) {
  return receipt.restored.predicate()["approval"]["envelope"];
}

// The auditor's bar is met by signatures on this call, never by a commitment.
Result<SignedApproval> ShownApproval(const Case& receipt) {
  if (!receipt.parts.approval) {
    return Fail("the call was forwarded with no approval");
  }
  if (receipt.restored.RegionAt({"approval", "envelope"}).missing > 0) {
    return Fail(
        "the approval is withheld; give --disclose or --capture-key-env");
  }
  ASSIGN_OR_RETURN(
      SignedApproval approval,
      SignedApproval::Verify(RestoredEnvelope(receipt), receipt.trust.approvers,
                             1, &receipt.cache));
  RETURN_IF_ERROR(CheckBinding(receipt, approval, *receipt.parts.approval));
  return approval;
}

// Adds a check of the approval that rests on the arguments too.
void AddBound(const Case& receipt, std::string_view name,
              const Status& outcome) {
  if (outcome) {
    receipt.CheckRegion(name, {"request", "args"}, [] { return Status(); });
  } else {
    receipt.report.Add(name, outcome);
  }
}

}  // namespace

bool Case::UsedApproval() const {
  return WasForwarded(parts.status) && parts.approval &&
         !parts.approval->denial;
}

Status CheckEnoughListed(const ApprovalRecord& record) {
  const std::set<std::string_view> listed(record.approver_keyids.begin(),
                                          record.approver_keyids.end());
  return Require(std::ssize(listed) >= record.required_approvers,
                 "the record lists fewer approvers than it requires");
}

Result<SignedApproval> VerifyRecordedSigners(const Case& receipt,
                                             const ApprovalRecord& record,
                                             const json::Value& envelope) {
  ASSIGN_OR_RETURN(
      SignedApproval approval,
      SignedApproval::Verify(envelope, receipt.trust.approvers,
                             record.required_approvers, &receipt.cache));
  RETURN_IF_ERROR(CheckEnoughListed(record));
  for (const std::string_view keyid : record.approver_keyids) {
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
  Report& report = receipt.report;
  constexpr std::string_view kConsistent = "approval consistent with execution";
  if (!WasForwarded(receipt.parts.status)) {
    report.Add(kConsistent, true, "not forwarded");
    return;
  }
  report.Add(kConsistent,
             CheckSpentBeforeForwarding(record, receipt.predicate));
  if (record.denial) return;

  constexpr std::string_view kSignatures = "approval signatures (human keys)";
  if (receipt.restored.RegionAt({"approval", "envelope"}).missing > 0 &&
      receipt.restored.RegionAt({"request", "args"}).withheld == 0) {
    report.Add(kSignatures, false,
               "the approval is withheld although the arguments are in clear");
    return;
  }
  if (const Status listed = CheckEnoughListed(record);
      !listed &&
      receipt.restored.RegionAt({"approval", "envelope"}).missing > 0) {
    report.Add(kSignatures, listed);
    return;
  }
  receipt.CheckRegion(kSignatures, {"approval", "envelope"}, [&]() -> Status {
    RETURN_IF_ERROR(
        VerifyRecordedSigners(receipt, record, RestoredEnvelope(receipt)));
    return {};
  });
  // The statement is examined even if the record misreports who signed it.
  const auto approval =
      SignedApproval::Verify(RestoredEnvelope(receipt), receipt.trust.approvers,
                             record.required_approvers, &receipt.cache);
  if (!approval) return;

  const ApprovalStatement& statement = approval->statement();
  report.Add("approval valid at forward time",
             statement.CheckWindow(record.checked_at).and_then([&] {
               return statement.CheckWindow(
                   record.consumed_at.value_or(record.checked_at));
             }));
  AddBound(receipt, "approval payload binding",
           CheckBinding(receipt, *approval, record));
}

void CheckApprovalBar(const Case& receipt) {
  // A reconciliation only reads. Its embedded original is held to the bar.
  if (!WasForwarded(receipt.parts.status) ||
      receipt.predicate.Has("reconciliation")) {
    return;
  }
  const Bar& bar = receipt.trust.bar;
  if (const int required =
          bar.ApproversFor(receipt.predicate["tool"]["name"].text());
      required > 0) {
    AddBound(
        receipt, "approval meets the required threshold",
        ShownApproval(receipt).and_then([&](const SignedApproval& approval) {
          const auto signers = std::ssize(approval.envelope().signatures);
          if (receipt.restored.RegionAt({"request", "args"}).missing > 0) {
            return Require(
                false,
                "the arguments are withheld, so the approval may be of another "
                "call; give --disclose or --capture-key-env");
          }
          return Require(signers >= required,
                         Format("{} of {} signed", signers,
                                Counted(required, "required key")));
        }));
  }
  if (bar.max_approval_lifetime && receipt.parts.approval) {
    receipt.report.Add(
        "approval lifetime within the maximum",
        ShownApproval(receipt).and_then([&](const SignedApproval& approval) {
          const ApprovalStatement& statement = approval.statement();
          return Require(statement.expires_at - statement.issued_at <=
                             *bar.max_approval_lifetime,
                         "it was valid for longer");
        }));
  }
}

}  // namespace custody::checks
