#include "services/gateway/evidence/recorder.h"

#include <absl/log/log.h>
#include <prometheus/gauge.h>

#include <utility>
#include <vector>

#include "core/approval/statement.h"
#include "core/crypto/private_key.h"
#include "core/receipt/statement.h"
#include "core/text/plural.h"
#include "core/text/unicode.h"
#include "platform/async/group_commit.h"
#include "platform/runtime/diagnostics.h"

namespace custody {
namespace {

constexpr size_t kMaxOutboxBytes = size_t{256} << 20;

size_t SizeOf(const SignedReceipt& receipt) {
  return receipt.envelope["payload"].text().size();
}

Task<Result<std::optional<TreeState>>> EmbeddedState(Log& log) {
  if (log.archive() == nullptr) co_return std::nullopt;
  CO_ASSIGN_OR_RETURN(const auto head, co_await log.archive()->Head());
  co_return head->tree;
}

}  // namespace

Task<Result<std::unique_ptr<Recorder>>> Recorder::Open(EvidenceStores stores) {
  JournalHeader header{.keyid = stores.key.keyid(),
                       .stores = stores.names,
                       .id_secret = ToHex(RandomBytes(16))};
  CO_ASSIGN_OR_RETURN(header.log_state, co_await EmbeddedState(stores.log));
  CO_ASSIGN_OR_RETURN(
      auto journal, co_await stores.evidence.CreateJournal(std::move(header)));
  co_return std::make_unique<Recorder>(stores, std::move(journal));
}

Recorder::Recorder(EvidenceStores stores, std::unique_ptr<Journal> journal)
    : stores_(stores),
      journal_(std::move(journal)),
      outbox_gauge_(stores.runtime.metrics.Gauge(
          "custody_gateway_outbox_receipts",
          "Signed receipts that wait for the log.")) {}

Recorder::~Recorder() {
  outbox_gauge_.Decrement(static_cast<double>(waiting_ids_.size()));
}

size_t Recorder::outbox_size() const {
  const std::scoped_lock lock(mutex_);
  return waiting_ids_.size();
}

Result<Recorder::OpenCall> Recorder::Begin() {
  if (journal_->lease() <= Duration(0)) {
    RETURN_IF_ERROR(journal_->condition());
    return Because(
        "DATABASE_UNAVAILABLE",
        Fail(ErrorCode::kUnavailable,
             "the gateway cannot reach its database, so it takes no call"));
  }
  if (const std::scoped_lock lock(mutex_); outbox_bytes_ > kMaxOutboxBytes) {
    return Because(
        "OVERLOADED",
        Fail(ErrorCode::kOverloaded,
             "{} MiB of receipts wait for the log, so no call is taken "
             "until it is back",
             kMaxOutboxBytes >> 20));
  }
  return OpenCall{.receipt_id = journal_->header().NewReceiptId(),
                  .hold = journal_->TakeHold()};
}

Task<Result<json::Value>> Recorder::Authorize(const Intent& intent) {
  const json::Value& predicate = intent.predicate;
  // Recovery reads an embedded log, where the leaf itself serves as the intent.
  // A private leaf lacks the salts and the approval's id.
  if (stores_.log.archive() == nullptr ||
      intent.capture != CaptureMode::kClear) {
    CO_RETURN_IF_ERROR(co_await journal_->Sync());
  }
  CO_RETURN_IF_ERROR(
      co_await StoreSalts(predicate["receiptId"].text(), intent.salts));
  json::Value envelope =
      SignStatement(kAuthorizationType, predicate, stores_.key);
  std::vector<Leaf> leaves;
  leaves.push_back(LeafOf(envelope));
  CO_ASSIGN_OR_RETURN(const LogProof proof,
                      co_await stores_.log.Append(std::move(leaves)));
  json::Value bundle =
      MakeBundle(std::move(envelope), proof.head->envelope, proof.inclusion);
  CO_RETURN_IF_ERROR(co_await journal_->StoreBundle(
      predicate["receiptId"].text(), BundleKind::kAuthorization, bundle));
  co_return bundle;
}

Task<Status> Recorder::Journalize(const SignedReceipt& receipt) {
  Status stored = journal_->Write(receipt);
  if (stored) stored = co_await journal_->Sync();
  co_return InContext(Format("receipt {} could not be stored", receipt.id),
                      std::move(stored));
}

// Rides out a restart of the journal's database.
Task<Status> Recorder::JournalizePatiently(const SignedReceipt& receipt) {
  const auto give_up =
      std::chrono::steady_clock::now() + std::chrono::seconds(5);
  Status stored = co_await Journalize(receipt);
  while (!stored && journal_->condition() &&
         std::chrono::steady_clock::now() < give_up) {
    co_await stores_.runtime.loop.Sleep(Duration(100));
    stored = co_await Journalize(receipt);
  }
  co_return stored;
}

Task<Result<Filing>> Recorder::Conclude(OpenCall call, Intent intent,
                                        const Conclusion& conclusion,
                                        Concealment* concealment) {
  json::Value predicate = std::move(intent.predicate);
  predicate =
      concealment != nullptr
          ? concealment->ConcealedReceipt(std::move(predicate), conclusion)
          : ReceiptPredicate(std::move(predicate), conclusion);
  SignedReceipt receipt{
      .id = std::move(call.receipt_id),
      .envelope = SignStatement(kReceiptType, predicate, stores_.key)};
  if (concealment != nullptr) receipt.salts = concealment->salts();
  if (intent.approval_id && WasForwarded(conclusion.execution.status)) {
    receipt.spent_leaf = SpentLeaf(*intent.approval_id);
  }
  recorded_any_ = true;

  // A remote log cannot be searched for a call's receipt, so its bytes must be
  // fixed first: a recovery that signed other bytes would make a second one.
  // And a leaf whose salts were lost could never be disclosed.
  const bool journal_first =
      stores_.log.archive() == nullptr || !receipt.salts.empty();
  if (journal_first) {
    if (Status stored = co_await JournalizePatiently(receipt); !stored) {
      LOG_EVERY_N_SEC(ERROR, 1)
          << AboutReceipt(receipt.id) << "it could not be stored";
      if (journal_->condition()) {
        AddToOutbox({.receipt = std::move(receipt),
                     .hold = std::move(call.hold),
                     .is_journaled = false});
      }
      co_return std::unexpected(std::move(stored).error());
    }
  }
  const Status published = co_await Publish(receipt);
  if (published) co_return Filing::kLogged;

  LOG_EVERY_N_SEC(WARNING, 10)
      << AboutReceipt(receipt.id) << "receipts are waiting in the journal: "
      << Printable(published.error().message);
  if (!journal_first) CO_RETURN_IF_ERROR(co_await Journalize(receipt));
  AddToOutbox({.receipt = std::move(receipt), .hold = std::move(call.hold)});
  co_return Filing::kLogPending;
}

Task<Status> Recorder::File(SignedReceipt receipt) {
  Journal::Hold hold = journal_->TakeHold();
  recorded_any_ = true;
  CO_RETURN_IF_ERROR(co_await Journalize(receipt));
  const Status published = co_await Publish(receipt);
  // The log may have it now, so the journal must too until it has a file.
  if (!published) {
    AddToOutbox({.receipt = std::move(receipt), .hold = std::move(hold)});
  }
  co_return published;
}

Task<Status> Recorder::Publish(const SignedReceipt& receipt) {
  CO_RETURN_IF_ERROR(co_await StoreSalts(receipt.id, receipt.salts));
  std::vector<Leaf> leaves;
  if (receipt.spent_leaf) leaves.push_back(Leaf::Of(*receipt.spent_leaf));
  leaves.push_back(LeafOf(receipt.envelope));
  CO_ASSIGN_OR_RETURN(const LogProof proof,
                      co_await stores_.log.Append(std::move(leaves)));
  const json::Value bundle =
      MakeBundle(receipt.envelope, proof.head->envelope, proof.inclusion);
  co_return co_await journal_->StoreBundle(receipt.id, BundleKind::kReceipt,
                                           bundle);
}

Task<Status> Recorder::StoreSalts(std::string_view id,
                                  const json::Object& salts) {
  if (salts.empty()) co_return Status();
  co_return co_await journal_->StoreSalts(id, salts);
}

void Recorder::AddToOutbox(Waiting waiting) {
  const std::scoped_lock lock(mutex_);
  if (!waiting_ids_.insert(waiting.receipt.id).second) return;
  outbox_bytes_ += SizeOf(waiting.receipt);
  outbox_.push_back(std::move(waiting));
  outbox_gauge_.Increment();
}

Task<> Recorder::Retry(Waiting waiting, std::atomic<bool>& failed) {
  if (!waiting.is_journaled) {
    waiting.is_journaled = (co_await Journalize(waiting.receipt)).has_value();
  }
  bool is_filed = false;
  if (waiting.is_journaled) {
    is_filed = (co_await Publish(waiting.receipt)).has_value();
  }
  const std::scoped_lock lock(mutex_);
  if (!is_filed) {
    failed = true;
    outbox_.push_back(std::move(waiting));
    co_return;
  }
  waiting_ids_.erase(waiting.receipt.id);
  outbox_bytes_ -= SizeOf(waiting.receipt);
  outbox_gauge_.Decrement();
}

// Tries one receipt, and more at once for as long as they succeed. A failure
// goes to the back, so that it cannot block the rest.
Task<> Recorder::FlushOutbox() {
  std::atomic<bool> failed = false;
  for (size_t count = 1; !failed && outbox_size() > 0; count = kMaxBatchItems) {
    std::vector<Task<>> retries;
    for (const std::scoped_lock lock(mutex_);
         !outbox_.empty() && retries.size() < count; outbox_.pop_front()) {
      retries.push_back(Retry(std::move(outbox_.front()), failed));
    }
    co_await AwaitAll(std::move(retries));
  }
}

Task<Status> Recorder::Maintain() {
  co_await FlushOutbox();
  co_return co_await journal_->Trim(
      [this] { return EmbeddedState(stores_.log); });
}

Task<Status> Recorder::Close(bool had_other_calls) {
  co_await FlushOutbox();
  if (const size_t waiting = outbox_size(); waiting > 0) {
    co_return Fail("{} for the log", Counted(waiting, "receipt still waits",
                                             "receipts still wait"));
  }
  co_return co_await journal_->Discard(recorded_any_ || had_other_calls);
}

}  // namespace custody
