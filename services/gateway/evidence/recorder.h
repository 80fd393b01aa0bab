#ifndef SERVICES_GATEWAY_EVIDENCE_RECORDER_H_
#define SERVICES_GATEWAY_EVIDENCE_RECORDER_H_

#include <atomic>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_set>

#include "core/base/result.h"
#include "core/capture/concealment.h"
#include "core/crypto/public_key.h"
#include "core/receipt/predicate.h"
#include "platform/runtime/runtime.h"
#include "services/gateway/evidence/evidence_store.h"
#include "services/gateway/evidence/journal.h"
#include "services/gateway/evidence/records.h"
#include "services/translog/log.h"

namespace custody {

// Where evidence goes. All of it must outlive whatever is given this.
struct EvidenceStores {
  Runtime runtime;
  const Signer& key;
  Log& log;
  EvidenceStore& evidence;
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

  // Starts a new journal.
  static Task<Result<std::unique_ptr<Recorder>>> Open(EvidenceStores stores);

  Recorder(EvidenceStores stores, std::unique_ptr<Journal> journal);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  Journal& journal() { return *journal_; }
  const EvidenceStores& stores() const { return stores_; }
  size_t outbox_size() const;

  // Fails while the outbox is full, or the journal's lease has run out.
  Result<OpenCall> Begin();

  // Puts a call's authorization in the log, and returns its bundle. The intent
  // must have been written; success means that it survives power loss.
  Task<Result<json::Value>> Authorize(const Intent& intent);

  // Signs the receipt and stores it. Success means that it survives power loss.
  // `concealment` is null unless the call is private.
  Task<Result<Filing>> Conclude(OpenCall call, Intent intent,
                                const Conclusion& conclusion,
                                Concealment* concealment);

  // Stores and logs a receipt that was signed elsewhere. Its keeper retries
  // after an error.
  Task<Status> File(SignedReceipt receipt);

  // Appends a signed receipt, unless the log has it, and writes its file.
  Task<Status> Publish(const SignedReceipt& receipt);

  Task<Status> StoreSalts(std::string_view id, const json::Object& salts);

  // Retries the outbox, and takes a checkpoint if one is due.
  Task<Status> Maintain();

  // For when no call is under way. Deletes the journal, unless it still holds
  // evidence, which the next gateway with this key then recovers.
  Task<Status> Close(bool had_other_calls = false);

 private:
  struct Waiting {
    SignedReceipt receipt;
    Journal::Hold hold;
    bool is_journaled = true;
  };

  Task<Status> JournalizePatiently(const SignedReceipt& receipt);
  Task<Status> Journalize(const SignedReceipt& receipt);
  void AddToOutbox(Waiting waiting);
  Task<> Retry(Waiting waiting, std::atomic<bool>& failed);
  Task<> FlushOutbox();

  const EvidenceStores stores_;
  const std::unique_ptr<Journal> journal_;

  prometheus::Gauge& outbox_gauge_;

  std::atomic<bool> recorded_any_ = false;

  mutable std::mutex mutex_;
  std::deque<Waiting> outbox_;
  // These two also count the receipts that are being retried.
  std::unordered_set<std::string> waiting_ids_;
  size_t outbox_bytes_ = 0;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_EVIDENCE_RECORDER_H_
