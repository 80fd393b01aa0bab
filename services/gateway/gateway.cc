#include "services/gateway/gateway.h"

#include <absl/log/log.h>
#include <prometheus/counter.h>

#include <algorithm>
#include <utility>

#include "core/json/write.h"
#include "core/receipt/statement.h"
#include "core/text/unicode.h"
#include "platform/files/files.h"
#include "services/gateway/agreement.h"
#include "services/gateway/evidence/recovery.h"
#include "services/gateway/payments/ledger.h"
#include "services/gateway/pipeline.h"

namespace custody {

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
  RETURN_IF_ERROR(gateway->parts_.runtime.loop.Run(gateway->Prepare()));
  return gateway;
}

Result<std::unique_ptr<Gateway>> Gateway::Start(Runtime runtime,
                                                GatewayConfig config,
                                                Purpose purpose) {
  for (const std::string& warning : config.Warnings()) {
    LOG(WARNING) << Printable(warning);
  }
  ASSIGN_OR_RETURN(GatewayParts parts, LoadParts(runtime, std::move(config)));
  parts.purpose = purpose;
  RETURN_IF_ERROR(OpenStores(parts));
  RETURN_IF_ERROR(StartUpstreams(parts));
  return Open(std::move(parts));
}

EvidenceStores Gateway::stores() {
  return {.runtime = parts_.runtime,
          .key = parts_.key,
          .log = *parts_.log,
          .receipts = receipts_,
          .names = store_names_,
          .capture_key = parts_.config.capture.key_if_any()};
}

Task<Status> Gateway::Prepare() {
  FileSystem& files = parts_.runtime.files;
  if (parts_.purpose == Purpose::kServe) {
    CO_RETURN_IF_ERROR(parts_.config.CheckToolNames(parts_.catalog->names()));
  }
  CO_RETURN_IF_ERROR(
      CreateDirectories(files, parts_.config.receipts_dir, Access::kDefault));
  CO_RETURN_IF_ERROR(
      CreateDirectories(files, journals_directory_, Access::kOwnerOnly));
  if (std::ranges::any_of(parts_.config.capture.rules, [](const auto& entry) {
        return entry.second.IsPrivate();
      })) {
    CO_RETURN_IF_ERROR(receipts_.PrepareForSalts());
  }
  CO_RETURN_IF_ERROR(co_await CheckStores());
  if (LeafArchive* embedded = parts_.log->archive()) {
    CO_RETURN_IF_ERROR(co_await store_memory_.CheckLog(*embedded));
  }
  CO_ASSIGN_OR_RETURN(recorder_,
                      co_await Recorder::Open(stores(), journals_directory_));
  co_await RecoverJournals();
  co_return Status();
}

Task<Status> Gateway::CheckStores() {
  if (parts_.approvals != nullptr) {
    CO_ASSIGN_OR_RETURN(const auto settings,
                        co_await parts_.approvals->GetSettings());
    std::vector<std::string> warnings;
    CO_ASSIGN_OR_RETURN(store_names_.spent_store,
                        CheckApprovalSettings(parts_, settings, warnings));
    for (const std::string& warning : warnings) {
      LOG(WARNING) << Printable(warning);
    }
    CO_RETURN_IF_ERROR(store_memory_.CheckSpentStore(store_names_.spent_store));
    const bool drops = co_await parts_.log->DropsLeadingLeaves();
    LOG_IF(WARNING, drops) << kDropsSpentLeaves;
  }
  if (parts_.operations != nullptr) {
    CO_ASSIGN_OR_RETURN(const auto settings,
                        co_await parts_.operations->GetSettings());
    CO_ASSIGN_OR_RETURN(store_names_.operations,
                        CheckBudgetSettings(parts_, settings));
    CO_RETURN_IF_ERROR(
        store_memory_.CheckOperationStore(store_names_.operations));
  }
  co_return RememberRevocations();
}

Status Gateway::RememberRevocations() {
  const std::optional<std::string>& path = parts_.config.revoked_grants_file;
  return path ? store_memory_.CheckRevocationFile(
                    *path, parts_.revocations->ListsAny())
              : Status();
}

Task<> Gateway::RecoverJournals() {
  const Witnesses witnesses{
      .find_spend = [this](std::string id) -> Task<Result<SpendSearch>> {
        if (parts_.approvals == nullptr) {
          co_return Fail("it needs the approvals that it was written with");
        }
        co_return co_await parts_.approvals->FindSpend(
            std::move(id), store_names_.spent_store);
      },
      .settle_payment = [this](std::string id, bool may_have_gone_out)
          -> Task<Result<OperationStatus>> {
        if (parts_.operations == nullptr) {
          co_return Fail("it needs the operations that it was written with");
        }
        co_return co_await SettleInterrupted(*parts_.operations, std::move(id),
                                             may_have_gone_out);
      }};
  const auto entries = parts_.runtime.files.List(journals_directory_);
  for (const DirectoryEntry& entry :
       entries.value_or(std::vector<DirectoryEntry>())) {
    const std::string directory = JoinPath(journals_directory_, entry.name);
    if (entry.kind != FileKind::kDirectory ||
        directory == recorder_->journal().directory()) {
      continue;
    }
    const Status recovered =
        co_await RecoverJournal(stores(), directory, witnesses);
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

Task<Result<CallAnswer>> Gateway::Call(Session& session, ToolCall call) {
  CO_RETURN_IF_ERROR(call.CheckShape());
  CallPipeline pipeline(parts_, *recorder_, session, std::move(call));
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
  std::ignore = RememberRevocations();
  if (++upkeep_rounds_ == kRoundsPerRecovery) {
    upkeep_rounds_ = 0;
    co_await NoteLogState();
    co_await RecoverJournals();
  }
  co_return Ready();
}

bool Gateway::Ready() const {
  return recorder_->journal().condition() && parts_.catalog->AllAlive() &&
         parts_.log->healthy() &&
         (parts_.approvals == nullptr || parts_.approvals->healthy()) &&
         (parts_.operations == nullptr || parts_.operations->healthy());
}

Task<> Gateway::Close() {
  std::ignore = RememberRevocations();
  co_await NoteLogState();
  const Status closed = co_await recorder_->Close();
  LOG_IF(WARNING, !closed) << "the journal " << recorder_->journal().directory()
                           << " is kept for the next start: "
                           << closed.error().message;
}

}  // namespace custody
