#ifndef SERVICES_GATEWAY_PIPELINE_H_
#define SERVICES_GATEWAY_PIPELINE_H_

#include <expected>
#include <memory>
#include <optional>
#include <string>

#include "core/approval/statement.h"
#include "core/receipt/predicate.h"
#include "services/gateway/call.h"
#include "services/gateway/call_metrics.h"
#include "services/gateway/evidence/recorder.h"
#include "services/gateway/parts.h"
#include "services/gateway/payments/payment.h"
#include "services/gateway/session.h"

namespace custody {

// Takes one call from its arrival to its receipt. Its dealings with approval
// requests, continuations and the upstream each have a source file of their
// own.
class CallPipeline {
 public:
  CallPipeline(GatewayParts& parts, Recorder& recorder, CallMetrics& metrics,
               Session& session, ToolCall call);

  // Fails only if there is no receipt to show: either nothing was done, or the
  // receipt could not be stored, and then the journal accounts for the call.
  Task<Result<CallAnswer>> Run() &&;

 private:
  // A refusal is an outcome too, so the error side holds one.
  template <typename T = void>
  using Step = std::expected<T, Execution>;

  Task<Step<Execution>> RunSteps();
  // Gives a refusal its reason code, unless the step has given a closer one.
  Step<> Gate(std::string_view reason_code, Step<> step);

  Task<> FindTool();
  Task<Status> CheckApproval();
  Status TakeVerdict(ApprovalVerdict verdict);
  void NotePayment();
  Task<Step<>> AnswerRetry();
  Task<Step<>> Decide(Status approval);
  Status Admit(const Status& approval, std::string_view& reason_code);
  Status RefuseAmbiguity() const;
  Status ReadContinuation();
  Task<Status> LookUpFacts();
  Task<Step<>> Route();
  Task<Step<>> AskForApproval();
  Task<Result<CallAnswer>> WaitAndStartAgain();
  Task<> ReportOutcome();
  Step<> RefuseReplay();
  Task<Step<>> ReservePayment();
  void FixDecision();
  Task<Step<>> RecordIntent();
  Task<Step<>> StoreAuthorization();
  Step<> CheckStillWanted();
  Task<Step<>> ConsumeApproval();
  Step<> RefuseConsumption(const std::string& why);
  Step<> CheckApprovalWindow(Instant now);
  Step<> RejectApproval(const std::string& error);
  Step<> ReadClockLast();
  Task<Execution> Forward(UpstreamCall call);
  Execution Broken(const UpstreamError& error);

  bool MayContinue() const;
  CaptureRule PrivacyRule() const;
  ContinuedCall Continued() const;
  UpstreamCall CallToSend() const;
  UpstreamCall CallForUpstream() const;

  // Never earlier than the last reading for this call.
  Instant Now();
  OfferedApproval Offer() const;
  json::Object UpstreamMeta() const;
  json::Value FactValues() const;

  GatewayParts& parts_;
  Recorder& recorder_;
  CallMetrics& metrics_;
  CallMetrics::Laps laps_;
  Session& session_;
  const Grant& grant_;
  const std::shared_ptr<const Policy> policy_;
  ToolCall call_;  // Less its arguments, which are in `decision_`.
  Instant latest_;
  Decision decision_;
  std::shared_ptr<const OfferedTool> tool_;  // Null if no upstream offers it.
  Admission::Ticket place_at_upstream_;
  std::optional<ApprovalStatement> approved_;
  bool approval_is_spent_ = false;
  bool has_rule_ = false;
  std::optional<RequestState> request_;
  bool lacks_approval_ = false;  // And people can be asked for one.
  bool should_wait_ = false;
  json::Value upstream_state_;
  std::optional<Payment> payment_;
  Intent intent_;
  std::optional<Concealment> concealment_;
  Conclusion conclusion_;
  CallAnswer answer_;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_PIPELINE_H_
