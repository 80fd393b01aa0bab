#include "services/approvals/local_approvals.h"

#include <prometheus/counter.h>

#include <utility>

#include "core/approval/ambiguity.h"
#include "core/json/write.h"
#include "platform/markers/spent_store.h"
#include "services/approvals/postgres_spent_ids.h"

namespace custody {
namespace {

constexpr std::string_view kInvalid = "invalid approval";

Result<CallBinding> BindingOf(const CallView& call, const ApprovalRule& rule) {
  return InContext(
      kInvalid,
      RefuseAmbiguousForApproval(call.args, rule.fields).and_then([&] {
        return CallBinding::Of(call, rule.fields);
      }));
}

prometheus::Counter& SpendCounter(Metrics& metrics,
                                  const std::string& outcome) {
  return metrics.Counter("custody_approvals_spends_total",
                         "Attempts to spend an approval.",
                         {{"outcome", outcome}});
}

Result<std::unique_ptr<SpentIds>> OpenSpentIds(Runtime runtime,
                                               const ApprovalsConfig& config) {
  if (config.database) {
    return OpenPostgresSpentIds(runtime, *config.database, config.used_dir);
  }
  return SpentStore::Open(runtime, config.used_dir.value());
}

ApprovalSettings Describe(const ApprovalsConfig& config, Roster& roster) {
  ApprovalSettings settings{.rules = config.rules,
                            .approver_keyids = roster.Everyone().keyids()};
  for (const ApprovalRule& rule : config.rules) {
    if (rule.min_approvers > std::ssize(roster.For(rule)->names)) {
      settings.unapprovable_tools.push_back(rule.tool);
    }
  }
  return settings;
}

}  // namespace

LocalApprovals::LocalApprovals(Runtime runtime, ApprovalsConfig config)
    : clock_(runtime.clock),
      config_(std::move(config)),
      spends_(SpendCounter(runtime.metrics, "spent")),
      replays_(SpendCounter(runtime.metrics, "replay")),
      rejections_(SpendCounter(runtime.metrics, "rejected")),
      failures_(SpendCounter(runtime.metrics, "failed")) {}

Result<std::unique_ptr<LocalApprovals>> LocalApprovals::Open(
    Runtime runtime, ApprovalsConfig config) {
  std::unique_ptr<LocalApprovals> opened(
      new LocalApprovals(runtime, std::move(config)));
  const ApprovalsConfig& settings = opened->config_;
  ASSIGN_OR_RETURN(opened->roster_,
                   Roster::Open(runtime.files, runtime.clock, settings));
  ASSIGN_OR_RETURN(opened->spent_, OpenSpentIds(runtime, settings));
  if (!settings.requests) return opened;
  ASSIGN_OR_RETURN(opened->desk_,
                   RequestDesk::Open(runtime, settings, *opened->roster_));
  ASSIGN_OR_RETURN(opened->upkeep_,
                   RequestUpkeep::Start(runtime, *opened->desk_));
  return opened;
}

Result<ApprovalSettings> LocalApprovals::SettingsOf(
    Runtime runtime, const ApprovalsConfig& config) {
  ASSIGN_OR_RETURN(const auto roster,
                   Roster::Open(runtime.files, runtime.clock, config));
  if (config.requests && config.requests->webhook) {
    RETURN_IF_ERROR(Webhook::Open(*config.requests->webhook));
  }
  if (config.database) RETURN_IF_ERROR(CheckPostgres(*config.database));
  if (config.requests && config.requests->database) {
    RETURN_IF_ERROR(CheckPostgres(*config.requests->database));
  }
  return Describe(config, *roster);
}

Task<Result<ApprovalSettings>> LocalApprovals::GetSettings() {
  ApprovalSettings settings = Describe(config_, *roster_);
  settings.store_id = spent_->id();
  co_return settings;
}

Task<Health> LocalApprovals::CheckHealth() {
  past_.Follow({.time_of_day = clock_.Now()});
  const Health spending = co_await spent_->CheckHealth();
  if (spending != Health::kWell || desk_ == nullptr) co_return spending;
  const auto version = co_await desk_->store().Version();
  co_return version ? Health::kWell : Health::kWaiting;
}

Result<VerifiedApproval> LocalApprovals::Bind(const SignedApproval& approval,
                                              const CallView& call,
                                              const ApprovalRule& rule,
                                              Instant at) {
  RETURN_IF_ERROR(
      InContext(kInvalid, RefuseAmbiguousForApproval(call.args, rule.fields)));
  const Instant end = approval.statement().expires_at;
  if (past_.Includes(end, {.time_of_day = clock_.Now()})) at = end;
  return VerifiedApproval::Verify(approval, call, rule.fields, at,
                                  config_.max_lifetime);
}

Status LocalApprovals::CheckStore(std::string_view store_id) const {
  if (store_id.empty() || store_id == spent_->id()) return {};
  return Because(
      "STORE_MISMATCH",
      Fail(ErrorCode::kFailedPrecondition,
           "the store of spent approvals is not the one that the caller knows; "
           "every replica needs the same usedDir or database"));
}

Result<const ApprovalRule*> LocalApprovals::RuleFor(
    const OfferedApproval& offer) const {
  const ApprovalRule* rule = FindRule(config_.rules, offer.call.tool);
  if (rule == nullptr) {
    return Fail("no approval rule covers tool {}",
                json::Quote(offer.call.tool));
  }
  return rule;
}

Task<> LocalApprovals::Judge(const OfferedApproval& offer,
                             const json::Value& envelope, Instant at,
                             ApprovalVerdict& verdict) {
  const ApprovalRule& rule = **RuleFor(offer);
  const auto approvers = roster_->For(rule, offer.grant_signers);
  auto approval = SignedApproval::Verify(envelope, approvers->keys,
                                         verdict.min_approvers, &signatures_);
  const auto verified =
      approval.and_then([&](const SignedApproval& signed_one) {
        return Bind(signed_one, offer.call, rule, at);
      });
  if (!verified) verdict.error = verified.error().message;
  if (verified) verdict.spent = co_await spent_->SeemsSpent(verified->id());
  // Too few signatures are still evidence of who did sign.
  if (!approval) {
    approval =
        SignedApproval::Verify(envelope, approvers->keys, 1, &signatures_);
  }
  if (approval) verdict.envelope = approval->envelope();
}

// For a call that brings no approval: the one that people have signed for it.
Task<Status> LocalApprovals::JudgeByRequest(const OfferedApproval& offer,
                                            Instant at,
                                            ApprovalVerdict& verdict) {
  const auto binding = BindingOf(offer.call, **RuleFor(offer));
  if (!binding) {
    verdict.error = binding.error().message;
    co_return Status();
  }
  CO_ASSIGN_OR_RETURN(auto standing, co_await desk_->StandingOf(*binding));
  RequestState& state = verdict.request.emplace(std::move(standing.state));
  if (!offer.envelope.is_null()) {
    state = {.call_key = std::move(state.call_key)};
    co_await Judge(offer, offer.envelope, at, verdict);
    co_return Status();
  }
  co_await Judge(offer, standing.envelope, at, verdict);
  if (verdict.error) {
    verdict.envelope.reset();
  } else {
    state.status = RequestStatus::kApproved;
  }
  co_return Status();
}

Task<Result<std::optional<ApprovalVerdict>>> LocalApprovals::Check(
    OfferedApproval offer, Instant at) {
  const ApprovalRule* rule = FindRule(config_.rules, offer.call.tool);
  if (rule == nullptr) co_return std::nullopt;
  ApprovalVerdict verdict{.min_approvers = rule->ApproversFor(offer.call.args),
                          .fields = rule->fields};
  // The amount that exempts it must be the only one that the tool can read.
  if (verdict.min_approvers == 0) {
    if (RefuseAmbiguousForApproval(offer.call.args, rule->fields)) {
      co_return verdict;
    }
    verdict.min_approvers = rule->min_approvers;
    verdict.error = BindingOf(offer.call, *rule).error().message;
  } else if (desk_ != nullptr) {
    CO_RETURN_IF_ERROR(co_await JudgeByRequest(offer, at, verdict));
  } else {
    co_await Judge(offer, offer.envelope, at, verdict);
  }
  co_return verdict;
}

Task<Status> LocalApprovals::Consume(OfferedApproval offer,
                                     std::string receipt_id,
                                     std::string store_id) {
  const Status spent =
      co_await CheckAndSpend(offer, std::move(receipt_id), std::move(store_id));
  if (spent) {
    spends_.Increment();
  } else if (FailedWith(spent, ErrorCode::kAlreadyExists)) {
    replays_.Increment();
  } else {
    (FailedWith(spent, ErrorCode::kInvalid) ? rejections_ : failures_)
        .Increment();
  }
  co_return spent;
}

Task<Status> LocalApprovals::CheckAndSpend(OfferedApproval offer,
                                           std::string receipt_id,
                                           std::string store_id) {
  CO_RETURN_IF_ERROR(CheckStore(store_id));
  CO_ASSIGN_OR_RETURN(const ApprovalRule* rule, RuleFor(offer));
  const Spend spend{.receipt_id = std::move(receipt_id),
                    .consumed_at = clock_.Now()};
  CO_ASSIGN_OR_RETURN(
      const SignedApproval approval,
      SignedApproval::Verify(
          offer.envelope, roster_->For(*rule, offer.grant_signers)->keys,
          std::max(1, rule->ApproversFor(offer.call.args)), &signatures_));
  CO_ASSIGN_OR_RETURN(const VerifiedApproval verified,
                      Bind(approval, offer.call, *rule, spend.consumed_at));
  if (desk_ == nullptr) co_return co_await spent_->Consume(verified, spend);

  // First, so that no call runs without a record that warns of running it
  // again.
  CO_ASSIGN_OR_RETURN(
      const std::string call_key,
      co_await desk_->NoteRun(approval.statement(), spend.receipt_id));
  const Status spent = co_await spent_->Consume(verified, spend);
  if (!spent) {
    std::ignore =
        co_await desk_->NoteOutcome(call_key, spend.receipt_id, "withheld");
  }
  co_return spent;
}

Task<Result<SpendSearch>> LocalApprovals::FindSpend(std::string approval_id,
                                                    std::string store_id) {
  CO_RETURN_IF_ERROR(CheckStore(store_id));
  co_return co_await spent_->Find(std::move(approval_id));
}

Task<Result<RequestState>> LocalApprovals::OpenRequest(OfferedApproval offer,
                                                       bool is_private) {
  if (desk_ == nullptr) {
    co_return Fail(ErrorCode::kFailedPrecondition,
                   "requests are not turned on");
  }
  CO_ASSIGN_OR_RETURN(const ApprovalRule* rule, RuleFor(offer));
  CO_ASSIGN_OR_RETURN(const CallBinding binding, BindingOf(offer.call, *rule));
  auto state = co_await desk_->Ask(binding, offer, *rule, is_private);
  upkeep_->Wake();
  co_return state;
}

Task<Status> LocalApprovals::ReportOutcome(std::string call_key,
                                           std::string receipt_id,
                                           std::string status) {
  if (desk_ == nullptr) co_return Status();
  co_return co_await desk_->NoteOutcome(
      std::move(call_key), std::move(receipt_id), std::move(status));
}

Result<SpendList> ListSpends(Runtime runtime, const ApprovalsConfig& config) {
  if (config.database) return ListSpentIds(runtime, *config.database);
  const std::string& directory = config.used_dir.value();
  ASSIGN_OR_RETURN(const StoreIdentity identity,
                   StoreIdentity::Read(runtime.files, directory));
  RETURN_IF_ERROR(identity.CheckNotMoved(directory));
  return ListMarkers(runtime.files, directory, identity);
}

}  // namespace custody
