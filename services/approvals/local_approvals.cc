#include "services/approvals/local_approvals.h"

#include <utility>

#include "core/approval/ambiguity.h"
#include "core/json/write.h"
#include "platform/files/evidence_files.h"

namespace custody {

Result<std::unique_ptr<LocalApprovals>> LocalApprovals::Open(
    Runtime runtime, ApprovalsConfig config) {
  ASSIGN_OR_RETURN(
      ApproverKeys keys,
      LoadPublicKeys<ApproverKeys>(runtime.files, config.trusted_key_files));
  ASSIGN_OR_RETURN(auto spent, SpentStore::Open(runtime, config.used_dir));
  return std::make_unique<LocalApprovals>(runtime.clock, std::move(config),
                                          std::move(keys), std::move(spent));
}

LocalApprovals::LocalApprovals(const Clock& clock, ApprovalsConfig config,
                               ApproverKeys keys,
                               std::unique_ptr<SpentStore> spent)
    : clock_(clock),
      config_(std::move(config)),
      keys_(std::move(keys)),
      spent_(std::move(spent)) {}

Result<ApprovalSettings> LocalApprovals::SettingsOf(
    FileSystem& files, const ApprovalsConfig& config) {
  ASSIGN_OR_RETURN(const auto keys, LoadPublicKeys<ApproverKeys>(
                                        files, config.trusted_key_files));
  return ApprovalSettings{.rules = config.rules,
                          .approver_keyids = keys.keyids()};
}

Task<Result<ApprovalSettings>> LocalApprovals::GetSettings() {
  co_return ApprovalSettings{.rules = config_.rules,
                             .approver_keyids = keys_.keyids(),
                             .store_id = spent_->id()};
}

Result<VerifiedApproval> LocalApprovals::Bind(const SignedApproval& approval,
                                              const CallView& call,
                                              const ApprovalRule& rule,
                                              Instant at) const {
  RETURN_IF_ERROR(InContext(
      "invalid approval", RefuseAmbiguousForApproval(call.args, rule.fields)));
  return VerifiedApproval::Verify(approval, call, rule.fields, at,
                                  config_.max_lifetime);
}

Status LocalApprovals::CheckStore(std::string_view store_id) const {
  if (store_id.empty() || store_id == spent_->id()) return {};
  return Fail(
      ErrorCode::kFailedPrecondition,
      "the store of spent approvals is not the one that the caller knows; "
      "every replica needs the same usedDir");
}

Task<Result<std::optional<ApprovalVerdict>>> LocalApprovals::Check(
    OfferedApproval offer, Instant at) {
  const ApprovalRule* rule = FindRule(config_.rules, offer.call.tool);
  if (rule == nullptr) co_return std::nullopt;
  ApprovalVerdict verdict{.rule = *rule};
  auto approval = SignedApproval::Verify(offer.envelope, keys_,
                                         rule->min_approvers, &signatures_);
  const auto verified =
      approval.and_then([&](const SignedApproval& signed_one) {
        return Bind(signed_one, offer.call, *rule, at);
      });
  if (!verified) verdict.error = verified.error().message;
  verdict.spent = verified && spent_->SeemsSpent(verified->id());
  // Too few signatures are still evidence of who did sign.
  if (!approval) {
    approval = SignedApproval::Verify(offer.envelope, keys_, 1, &signatures_);
  }
  if (approval) verdict.envelope = approval->envelope();
  co_return verdict;
}

Task<Status> LocalApprovals::Consume(OfferedApproval offer,
                                     std::string receipt_id,
                                     std::string store_id) {
  CO_RETURN_IF_ERROR(CheckStore(store_id));
  const ApprovalRule* rule = FindRule(config_.rules, offer.call.tool);
  if (rule == nullptr) {
    co_return Fail("no approval rule covers tool {}",
                   json::Quote(offer.call.tool));
  }
  Spend spend{.receipt_id = std::move(receipt_id), .consumed_at = clock_.Now()};
  CO_ASSIGN_OR_RETURN(
      const SignedApproval approval,
      SignedApproval::Verify(offer.envelope, keys_, rule->min_approvers,
                             &signatures_));
  CO_ASSIGN_OR_RETURN(const VerifiedApproval verified,
                      Bind(approval, offer.call, *rule, spend.consumed_at));
  co_return co_await spent_->Consume(verified, std::move(spend));
}

Task<Result<std::optional<Spend>>> LocalApprovals::FindSpend(
    std::string approval_id, std::string store_id) {
  CO_RETURN_IF_ERROR(CheckStore(store_id));
  co_return spent_->Find(approval_id);
}

}  // namespace custody
