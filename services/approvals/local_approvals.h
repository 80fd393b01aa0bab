#ifndef SERVICES_APPROVALS_LOCAL_APPROVALS_H_
#define SERVICES_APPROVALS_LOCAL_APPROVALS_H_

#include <memory>
#include <optional>
#include <string>

#include "core/approval/verify.h"
#include "core/crypto/signature_cache.h"
#include "platform/markers/spent_ids.h"
#include "platform/runtime/runtime.h"
#include "services/approvals/approvals.h"
#include "services/approvals/config.h"
#include "services/approvals/past_time.h"
#include "services/approvals/requests/desk.h"
#include "services/approvals/requests/upkeep.h"
#include "services/approvals/roster.h"

namespace custody {

// Approvals themselves: what a gateway embeds and what custody-approvals
// serves.
class LocalApprovals final : public Approvals {
 public:
  static Result<std::unique_ptr<LocalApprovals>> Open(Runtime runtime,
                                                      ApprovalsConfig config);

  // What GetSettings would say, but for the store, which it leaves unopened.
  static Result<ApprovalSettings> SettingsOf(Runtime runtime,
                                             const ApprovalsConfig& config);

  Task<Result<ApprovalSettings>> GetSettings() override;
  Task<Result<std::optional<ApprovalVerdict>>> Check(OfferedApproval offer,
                                                     Instant at) override;
  Task<Status> Consume(OfferedApproval offer, std::string receipt_id,
                       std::string store_id) override;
  Task<Result<SpendSearch>> FindSpend(std::string approval_id,
                                      std::string store_id) override;
  Task<Result<RequestState>> OpenRequest(OfferedApproval offer,
                                         bool is_private) override;
  Task<Status> ReportOutcome(std::string call_key, std::string receipt_id,
                             std::string status) override;

  const Clock& clock() const { return clock_; }
  Task<Health> CheckHealth() override;

  // Null unless the config has `requests`.
  RequestDesk* desk() { return desk_.get(); }

 private:
  LocalApprovals(Runtime runtime, ApprovalsConfig config);

  Task<Status> CheckAndSpend(OfferedApproval offer, std::string receipt_id,
                             std::string store_id);

  Result<const ApprovalRule*> RuleFor(const OfferedApproval& offer) const;
  Task<> Judge(const OfferedApproval& offer, const json::Value& envelope,
               Instant at, ApprovalVerdict& verdict);
  Task<Status> JudgeByRequest(const OfferedApproval& offer, Instant at,
                              ApprovalVerdict& verdict);
  Result<VerifiedApproval> Bind(const SignedApproval& approval,
                                const CallView& call, const ApprovalRule& rule,
                                Instant at);
  Status CheckStore(std::string_view store_id) const;

  const Clock& clock_;
  const ApprovalsConfig config_;
  SignatureCache signatures_;
  PastTime past_{{.time_of_day = clock_.Now()}};
  prometheus::Counter& spends_;
  prometheus::Counter& replays_;
  prometheus::Counter& rejections_;
  prometheus::Counter& failures_;
  std::unique_ptr<Roster> roster_;
  std::unique_ptr<SpentIds> spent_;
  std::unique_ptr<RequestDesk> desk_;
  std::unique_ptr<RequestUpkeep> upkeep_;
};

// All that the config's store of spent ids holds. It changes nothing.
Result<SpendList> ListSpends(Runtime runtime, const ApprovalsConfig& config);

}  // namespace custody

#endif  // SERVICES_APPROVALS_LOCAL_APPROVALS_H_
