#ifndef SERVICES_GATEWAY_PIPELINE_H_
#define SERVICES_GATEWAY_PIPELINE_H_

#include <expected>
#include <memory>
#include <optional>
#include <string>

#include "core/approval/statement.h"
#include "core/receipt/predicate.h"
#include "services/gateway/call.h"
#include "services/gateway/evidence/recorder.h"
#include "services/gateway/parts.h"
#include "services/gateway/session.h"

namespace custody {

// Takes one call from its arrival to its receipt.
class CallPipeline {
 public:
  // `spent_store_id` names the only store that may spend its approval.
  CallPipeline(GatewayParts& parts, Recorder& recorder,
               const std::string& spent_store_id, Session& session,
               ToolCall call);

  // Fails only if there is no receipt to show: either nothing was done, or the
  // receipt could not be stored, and then the journal accounts for the call.
  Task<Result<CallAnswer>> Run() &&;

 private:
  // A refusal is an outcome too, so the error side holds one.
  template <typename T = void>
  using Step = std::expected<T, Execution>;

  Task<Step<Execution>> RunSteps();

  Task<Status> CheckApproval();
  Task<Step<>> Decide(Status approval);
  Status Admit(const Status& approval);
  Status RefuseAmbiguity() const;
  Task<Status> LookUpFacts();
  Step<Upstream*> Route() const;
  void FixDecision();
  Task<Step<>> RecordIntent();
  Step<> CheckGrantAgain();
  Task<Step<>> ConsumeApproval();
  Step<> CheckApprovalWindow(Instant now);
  Step<> RejectApproval(const std::string& error);
  Step<> ReadClockLast();
  Task<Execution> Forward(Upstream& upstream, json::Value params);

  // Never earlier than the last reading for this call.
  Instant Now();
  OfferedApproval Offer() const;
  json::Object UpstreamMeta() const;
  json::Value FactValues() const;

  GatewayParts& parts_;
  Recorder& recorder_;
  const std::string& spent_store_id_;
  Session& session_;
  const Grant& grant_;
  const std::shared_ptr<const Policy> policy_;
  const json::Value offered_envelope_;
  const std::optional<std::string> ambiguity_;

  Instant latest_;
  Decision decision_;
  std::optional<ApprovalStatement> approved_;
  Intent intent_;
  std::optional<Concealment> concealment_;
  Conclusion conclusion_;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_PIPELINE_H_
