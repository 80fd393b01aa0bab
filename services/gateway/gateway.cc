#include "services/gateway/gateway.h"

#include <absl/log/log.h>
#include <prometheus/counter.h>

#include <algorithm>
#include <utility>

#include "core/json/write.h"
#include "core/receipt/statement.h"
#include "core/text/suggest.h"
#include "core/text/unicode.h"
#include "platform/files/files.h"
#include "services/gateway/evidence/recovery.h"
#include "services/gateway/pipeline.h"

namespace custody {
namespace {

// A shared service may rightly have rules for other gateways' tools, and a key
// may be missing for a while, so neither stops start-up.
void WarnOfDoubtfulRules(const ApprovalSettings& settings,
                         const std::vector<std::string>& offered) {
  for (const ApprovalRule& rule : settings.rules) {
    const std::string tool = Printable(json::Quote(rule.tool));
    LOG_IF(WARNING, rule.min_approvers > std::ssize(settings.approver_keyids))
        << "no call to " << tool
        << " can be approved: its rule needs more distinct trustedKeys";
    if (rule.tool == kEveryTool || std::ranges::contains(offered, rule.tool)) {
      continue;
    }
    const std::string suggestion = DidYouMean(rule.tool, offered);
    LOG_IF(WARNING, !suggestion.empty())
        << "the approvals service has a rule for " << tool
        << ", which no upstream here offers" << Printable(suggestion);
  }
}

}  // namespace

Gateway::Gateway(GatewayParts parts)
    : parts_(std::move(parts)),
      receipts_(parts_.runtime.files, parts_.config.receipts_dir),
      journals_directory_(JoinPath(parts_.config.receipts_dir, "journal")),
      store_names_{.log = parts_.log_name},
      store_memory_(parts_.runtime.files, journals_directory_,
                    parts_.log_name) {
  for (size_t i = 0; i < calls_by_status_.size(); ++i) {
    calls_by_status_[i] = &parts_.runtime.metrics.Counter(
        "custody_gateway_calls_total",
        "Tool calls, by the status in their receipt.",
        {{"status", std::string(NameOf(static_cast<ExecutionStatus>(i)))}});
  }
}

Result<std::unique_ptr<Gateway>> Gateway::Open(GatewayParts parts) {
  std::unique_ptr<Gateway> gateway(new Gateway(std::move(parts)));
  RETURN_IF_ERROR(gateway->parts_.runtime.loop.Run(gateway->Start()));
  return gateway;
}

EvidenceStores Gateway::stores() {
  return {.runtime = parts_.runtime,
          .key = parts_.key,
          .log = *parts_.log,
          .receipts = receipts_,
          .names = store_names_,
          .capture_key = parts_.config.capture.key_if_any()};
}

Task<Status> Gateway::Start() {
  FileSystem& files = parts_.runtime.files;
  CO_RETURN_IF_ERROR(parts_.config.CheckToolNames(parts_.catalog.names()));
  CO_RETURN_IF_ERROR(
      CreateDirectories(files, parts_.config.receipts_dir, Access::kDefault));
  CO_RETURN_IF_ERROR(
      CreateDirectories(files, journals_directory_, Access::kOwnerOnly));
  if (std::ranges::any_of(parts_.config.capture.rules, [](const auto& entry) {
        return entry.second.IsPrivate();
      })) {
    CO_RETURN_IF_ERROR(receipts_.PrepareForSalts());
  }
  CO_RETURN_IF_ERROR(co_await CheckApprovalSettings());
  if (LeafArchive* embedded = parts_.log->archive()) {
    CO_RETURN_IF_ERROR(co_await store_memory_.CheckLog(*embedded));
  }
  CO_ASSIGN_OR_RETURN(recorder_,
                      co_await Recorder::Open(stores(), journals_directory_));
  co_await RecoverJournals();
  co_return Status();
}

Task<Status> Gateway::CheckApprovalSettings() {
  if (parts_.approvals == nullptr) co_return Status();
  const GatewayConfig& config = parts_.config;
  CO_ASSIGN_OR_RETURN(const ApprovalSettings settings,
                      co_await parts_.approvals->GetSettings());
  if (std::ranges::contains(settings.approver_keyids, parts_.key.keyid())) {
    co_return Fail(
        "{}: the gateway's own key is among the approvers' trustedKeys, so it "
        "could approve its own calls; give each approver a key of their own",
        config.path);
  }
  for (size_t i = 0; i < config.facts.size(); ++i) {
    if (std::ranges::contains(settings.rules, config.facts[i].tool,
                              &ApprovalRule::tool)) {
      co_return Fail(
          "{}: facts[{}].tool {} has an approval rule, but lookups are never "
          "approved; remove the rule or use another tool",
          config.path, i, json::Quote(config.facts[i].tool));
    }
  }
  WarnOfDoubtfulRules(settings, parts_.catalog.names());
  store_names_.spent_store = settings.store_id;
  co_return store_memory_.CheckSpentStore(settings.store_id);
}

Task<> Gateway::RecoverJournals() {
  const SpendFinder find_spend =
      [this](std::string id) -> Task<Result<std::optional<Spend>>> {
    if (parts_.approvals == nullptr) {
      co_return Fail("it needs the approvals that it was written with");
    }
    co_return co_await parts_.approvals->FindSpend(std::move(id),
                                                   store_names_.spent_store);
  };
  const auto entries = parts_.runtime.files.List(journals_directory_);
  for (const DirectoryEntry& entry :
       entries.value_or(std::vector<DirectoryEntry>())) {
    const std::string directory = JoinPath(journals_directory_, entry.name);
    if (entry.kind != FileKind::kDirectory ||
        directory == recorder_->journal().directory()) {
      continue;
    }
    const Status recovered =
        co_await RecoverJournal(stores(), directory, find_spend);
    LOG_IF_EVERY_N_SEC(ERROR, !recovered, 60)
        << "the journal " << directory << " is kept for a later recovery: "
        << Printable(recovered.error().message);
  }
}

Task<> Gateway::NoteLogState() {
  LeafArchive* embedded = parts_.log->archive();
  if (embedded == nullptr || !parts_.log->healthy()) co_return;
  const Status noted = co_await store_memory_.NoteLog(*embedded);
  LOG_IF(WARNING, !noted) << noted.error().message;
}

Result<VerifiedGrant> Gateway::VerifyGrant(const json::Value& envelope) {
  return InContext("delegation grant rejected",
                   Envelope::FromJson(envelope).and_then([&](Envelope decoded) {
                     return VerifiedGrant::Verify(std::move(decoded),
                                                  parts_.principals,
                                                  &grant_signatures_);
                   }));
}

Status Gateway::CheckUsable(const VerifiedGrant& grant) const {
  const Instant now = parts_.runtime.clock.Now();
  if (!grant.grant().IsValidAt(now)) {
    return Fail(ErrorCode::kPermissionDenied,
                "delegation grant is outside its validity window ({} to {}); "
                "issue a new one with `agent-custody grant`",
                FormatInstant(grant.grant().issued_at),
                FormatInstant(grant.grant().expires_at));
  }
  const Status usable = parts_.revocations->CheckGrant(grant, now);
  if (usable) return {};
  return Fail(ErrorCode::kPermissionDenied, "delegation grant {}",
              usable.error().message);
}

Task<Result<CallAnswer>> Gateway::Call(Session& session, ToolCall call) {
  CO_RETURN_IF_ERROR(call.CheckShape());
  CallPipeline pipeline(parts_, *recorder_, store_names_.spent_store, session,
                        std::move(call));
  Result<CallAnswer> answer = co_await std::move(pipeline).Run();
  if (answer) {
    calls_by_status_[std::to_underlying(answer->execution.status)]->Increment();
  }
  co_return answer;
}

Result<json::Value> Gateway::ReadReceipt(std::string_view agent,
                                         std::string_view receipt_id) const {
  auto bundle = receipts_.Read(receipt_id, BundleKind::kReceipt);
  if (!bundle && !FailedWith(bundle, ErrorCode::kNotFound)) {
    return Fail(ErrorCode::kUnavailable, "the receipt's file cannot be read");
  }
  if (bundle &&
      PeekStatement((*bundle)["envelope"])["predicate"]["agent"]["id"].text() ==
          agent) {
    return bundle;
  }
  return Fail(ErrorCode::kNotFound, "this agent has no receipt with that id");
}

Task<bool> Gateway::Maintain() {
  constexpr int kRoundsPerRecovery = 5;
  const Status maintained = co_await recorder_->Maintain();
  LOG_IF_EVERY_N_SEC(ERROR, !maintained, 60)
      << "the journal cannot be trimmed: " << maintained.error().message;
  if (++upkeep_rounds_ == kRoundsPerRecovery) {
    upkeep_rounds_ = 0;
    co_await NoteLogState();
    co_await RecoverJournals();
  }
  co_return recorder_->journal().condition() && parts_.catalog.AllAlive() &&
      parts_.log->healthy() &&
      (parts_.approvals == nullptr || parts_.approvals->healthy());
}

Task<> Gateway::Close() {
  co_await NoteLogState();
  const Status closed = co_await recorder_->Close();
  LOG_IF(WARNING, !closed) << "the journal " << recorder_->journal().directory()
                           << " is kept for the next start: "
                           << closed.error().message;
}

}  // namespace custody
