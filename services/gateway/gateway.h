#ifndef SERVICES_GATEWAY_GATEWAY_H_
#define SERVICES_GATEWAY_GATEWAY_H_

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/crypto/signature_cache.h"
#include "core/grant/grant.h"
#include "services/gateway/call.h"
#include "services/gateway/evidence/receipt_files.h"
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

  const GatewayParts& parts() const { return parts_; }

  // Checks signatures and the chain, but neither time nor revocation.
  Result<VerifiedGrant> VerifyGrant(const json::Value& envelope);
  // Fails if the grant is revoked or outside its window now.
  Status CheckUsable(const VerifiedGrant& grant) const;

  // Decides the call, forwards it if allowed, and ends once its receipt is
  // durable. A refusal is an answer, not an error.
  Task<Result<CallAnswer>> Call(Session& session, ToolCall call);

  // Fails with kNotFound unless the receipt is there and is this agent's.
  Result<json::Value> ReadReceipt(std::string_view agent,
                                  std::string_view receipt_id) const;

  // Retries the outbox, takes checkpoints and recovers other journals. Call it
  // about once a second. Returns whether calls can be forwarded.
  Task<bool> Maintain();

  // For when no call is under way. Without it the journal stays, as after a
  // crash.
  Task<> Close();

 private:
  explicit Gateway(GatewayParts parts);

  Task<Status> Start();
  Task<Status> CheckApprovalSettings();
  Task<> RecoverJournals();
  Task<> NoteLogState();
  EvidenceStores stores();

  GatewayParts parts_;
  const ReceiptFiles receipts_;
  const std::string journals_directory_;
  StoreNames store_names_;
  StoreMemory store_memory_;
  std::unique_ptr<Recorder> recorder_;
  SignatureCache grant_signatures_;
  std::array<prometheus::Counter*, 5> calls_by_status_{};
  int upkeep_rounds_ = 0;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_GATEWAY_H_
