#ifndef SERVICES_GATEWAY_EVIDENCE_RECORDER_H_
#define SERVICES_GATEWAY_EVIDENCE_RECORDER_H_

#include <atomic>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "core/base/result.h"
#include "core/capture/concealment.h"
#include "core/crypto/public_key.h"
#include "core/receipt/predicate.h"
#include "platform/runtime/runtime.h"
#include "services/gateway/evidence/drafts.h"
#include "services/gateway/evidence/journal.h"
#include "services/gateway/evidence/receipt_files.h"
#include "services/gateway/evidence/records.h"
#include "services/translog/log.h"

namespace custody {

// Where evidence goes. All of it must outlive whatever is given this.
struct EvidenceStores {
  Runtime runtime;
  const Signer& key;
  Log& log;
  const ReceiptFiles& receipts;
  const StoreNames& names;
  const CaptureKey* capture_key;  // May be null.
};

enum class Filing : bool {
  kLogged,      // In the log, and its file is written.
  kLogPending,  // Durable in the journal, which is the outbox.
};

// Makes the evidence of calls durable, in the order that recovery relies on
// (docs/architecture.md). Thread-safe, but for the last two methods.
class Recorder {
 public:
  // A call that will get a receipt.
  struct OpenCall {
    std::string receipt_id;
    Journal::Hold hold;
  };

  // Starts a new journal inside `journals_directory`.
  static Task<Result<std::unique_ptr<Recorder>>> Open(
      EvidenceStores stores, std::string journals_directory);
  Recorder(EvidenceStores stores, std::unique_ptr<Journal> journal);

  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() { drafts_->Close(); }

  Journal& journal() { return *journal_; }
  const EvidenceStores& stores() const { return stores_; }
  size_t outbox_size() const;

  // Fails while the outbox is full.
  Result<OpenCall> Begin();

  // Puts a call's authorization in the log, and returns its bundle. The intent
  // must have been written; success means that it survives power loss.
  Task<Result<json::Value>> Authorize(const Intent& intent);

  // Says that a call is about to wait for its tool, which is time to spare.
  void PrepareToConclude() { drafts_->Prepare(); }

  // Signs the receipt and stores it. Success means that it survives power loss.
  // `concealment` is null unless the call is private.
  Task<Result<Filing>> Conclude(OpenCall call, Intent intent,
                                const Conclusion& conclusion,
                                Concealment* concealment);

  // Stores and logs a receipt that was signed elsewhere. Its keeper retries
  // after
  // an error.
  Task<Status> File(SignedReceipt receipt);

  // Appends a signed receipt, unless the log has it, and writes its file.
  Task<Status> Publish(const SignedReceipt& receipt);

  Status WriteBundle(std::string_view id, BundleKind kind,
                     const json::Value& bundle);

  Status WriteSalts(std::string_view id, const json::Object& salts);

  // Retries the outbox, and takes a checkpoint if one is due.
  Task<Status> Maintain();

  // For when no call is under way. Deletes the journal, unless it still holds
  // evidence, which the next gateway with this key then recovers.
  Task<Status> Close();

 private:
  struct Waiting {
    SignedReceipt receipt;
    Journal::Hold hold;
  };

  Task<Status> Journalize(const SignedReceipt& receipt);
  void AddToOutbox(Waiting waiting);
  Task<> Retry(Waiting waiting, std::atomic<bool>& failed);
  Task<> FlushOutbox();
  Status SyncReceiptFiles();

  const EvidenceStores stores_;
  const std::unique_ptr<Journal> journal_;
  const std::shared_ptr<Drafts> drafts_;
  prometheus::Gauge& outbox_gauge_;
  std::atomic<size_t> bytes_since_checkpoint_ = 0;
  std::atomic<bool> recorded_any_ = false;
  bool receipts_sync_failed_ = false;
  Instant last_checkpoint_;

  mutable std::mutex mutex_;
  std::deque<Waiting> outbox_;
  size_t outbox_bytes_ = 0;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_EVIDENCE_RECORDER_H_
