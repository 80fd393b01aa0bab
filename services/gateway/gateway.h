#ifndef SERVICES_GATEWAY_GATEWAY_H_
#define SERVICES_GATEWAY_GATEWAY_H_

#include <algorithm>
#include <atomic>
#include <memory>
#include <string>

#include "core/base/result.h"
#include "services/gateway/call.h"
#include "services/gateway/call_metrics.h"
#include "services/gateway/evidence/recorder.h"
#include "services/gateway/evidence/store_memory.h"
#include "services/gateway/parts.h"
#include "services/gateway/session.h"

namespace custody {

// The gateway behind every transport. Thread-safe, but for Maintain and Close,
// which are for one caller at a time.
class Gateway {
 public:
  // Checks that the parts agree with each other, and recovers the calls of any
  // gateway with the same key and receiptsDir that has crashed. Blocks.
  static Result<std::unique_ptr<Gateway>> Open(GatewayParts parts);

  // The same, after loading the parts and starting the upstreams.
  static Result<std::unique_ptr<Gateway>> Start(
      Runtime runtime, GatewayConfig config, Purpose purpose = Purpose::kServe);

  const GatewayParts& parts() const { return parts_; }

  Recorder& recorder() { return *recorder_; }

  // That of all but the approvals and operations stores. It does not block.
  Health OwnHealth() const;
  // Whether every call can be forwarded, as far as is known.
  bool Ready() const {
    return std::max(OwnHealth(), stores_health_.load()) == Health::kWell;
  }
  size_t pending_receipts() const { return recorder_->outbox_size(); }

  // Decides the call, forwards it if allowed, and ends once its receipt is
  // durable. A refusal is an answer, not an error.
  Task<Result<CallAnswer>> Call(Session& session, ToolCall call);

  // Fails with kNotFound unless the receipt is there and is this agent's.
  Task<Result<json::Value>> ReadReceipt(std::string agent,
                                        std::string receipt_id) const;

  // Retries the outbox, takes checkpoints and recovers other journals. Call it
  // about once a second.
  Task<Health> Maintain();

  // For when no call is under way. Without it the journal stays, as after a
  // crash.
  Task<> Close();

 private:
  explicit Gateway(GatewayParts parts);

  Task<Status> Prepare();
  Task<Status> CheckStores();
  Status RememberRevocations();
  Task<> RecoverJournals();
  Task<> NoteLogState();
  EvidenceStores stores();

  GatewayParts parts_;

  StoreNames store_names_;
  StoreMemory store_memory_;
  std::unique_ptr<Recorder> recorder_;

  CallMetrics call_metrics_;
  std::atomic<Health> stores_health_ = Health::kWell;
  int upkeep_rounds_ = 0;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_GATEWAY_H_
