#ifndef SERVICES_APPROVALS_LOCAL_APPROVALS_H_
#define SERVICES_APPROVALS_LOCAL_APPROVALS_H_

#include <memory>
#include <optional>
#include <string>

#include "core/approval/verify.h"
#include "core/crypto/public_key.h"
#include "core/crypto/signature_cache.h"
#include "platform/runtime/runtime.h"
#include "services/approvals/approvals.h"
#include "services/approvals/config.h"
#include "services/approvals/spent_store.h"

namespace custody {

// Approvals themselves: what a gateway embeds and what custody-approvals
// serves.
class LocalApprovals final : public Approvals {
 public:
  static Result<std::unique_ptr<LocalApprovals>> Open(Runtime runtime,
                                                      ApprovalsConfig config);
  // What GetSettings would say, but for the store, which it leaves unopened.
  static Result<ApprovalSettings> SettingsOf(FileSystem& files,
                                             const ApprovalsConfig& config);

  LocalApprovals(const Clock& clock, ApprovalsConfig config, ApproverKeys keys,
                 std::unique_ptr<SpentStore> spent);

  Task<Result<ApprovalSettings>> GetSettings() override;
  Task<Result<std::optional<ApprovalVerdict>>> Check(OfferedApproval offer,
                                                     Instant at) override;
  Task<Status> Consume(OfferedApproval offer, std::string receipt_id,
                       std::string store_id) override;
  Task<Result<std::optional<Spend>>> FindSpend(std::string approval_id,
                                               std::string store_id) override;

  const Clock& clock() const { return clock_; }
  bool healthy() const override { return spent_->healthy(); }

 private:
  Result<VerifiedApproval> Bind(const SignedApproval& approval,
                                const CallView& call, const ApprovalRule& rule,
                                Instant at) const;
  Status CheckStore(std::string_view store_id) const;

  const Clock& clock_;
  const ApprovalsConfig config_;
  const ApproverKeys keys_;
  const std::unique_ptr<SpentStore> spent_;
  SignatureCache signatures_;
};

}  // namespace custody

#endif  // SERVICES_APPROVALS_LOCAL_APPROVALS_H_
