#include "services/gateway/pipeline.h"

#include <absl/log/log.h>

#include <algorithm>
#include <utility>

#include "core/json/search.h"
#include "core/text/unicode.h"
#include "platform/process/signals.h"
#include "services/gateway/mcp/protocol.h"
#include "services/gateway/request_reply.h"

namespace custody {
namespace {

template <typename... Args>
std::unexpected<Execution> Withhold(std::format_string<const Args&...> format,
                                    const Args&... args) {
  return std::unexpected(Execution{.status = ExecutionStatus::kWithheld,
                                   .reason = Format(format, args...)});
}

bool Overflows(const json::Value& value) {
  return value.number() != nullptr && value.number()->Overflows();
}

}  // namespace

CallPipeline::CallPipeline(GatewayParts& parts, Recorder& recorder,
                           Session& session, ToolCall call)
    : parts_(parts),
      recorder_(recorder),
      session_(session),
      grant_(session.grant().grant()),
      policy_(parts.policy->Current()),
      call_(std::move(call)),
      latest_(parts.runtime.clock.Now()),
      decision_{.timestamp = latest_,
                .tool = call_.tool,
                .args = std::move(call_.args),
                .consumed_fact_ids = session.consumed_fact_ids(),
                .strict = parts.config.strict},
      conclusion_{.model = call_.model} {}

Task<Result<CallAnswer>> CallPipeline::Run() && {
  CO_ASSIGN_OR_RETURN(Recorder::OpenCall open, recorder_.Begin());
  answer_.receipt_id = decision_.receipt_id = open.receipt_id;
  Step<Execution> outcome = co_await RunSteps();
  if (should_wait_) {
    open.hold = nullptr;
    co_return co_await WaitAndStartAgain();
  }
  conclusion_.execution =
      outcome ? *std::move(outcome) : std::move(outcome).error();
  if (intent_.predicate.is_null()) FixDecision();
  if (payment_) {
    co_await payment_->Settle(conclusion_.execution);
    conclusion_.operation = payment_->Evidence();
  }
CO_ASSIGN_OR_RETURN(const Filing filing, co_await recorder_.Conclude(std::move(open), std::move(intent_), conclusion_, concealment_ ? &*concealment_ : nullptr));

  co_await ReportOutcome();
  answer_.log_pending = filing == Filing::kLogPending;
  answer_.execution = std::move(conclusion_.execution);
  if (payment_) payment_->Complete(answer_, recorder_.stores().receipts);
  if (json::Value& result = answer_.execution.result; AsksForInput(result)) {
    const EarlierRound round{decision_.receipt_id, result["requestState"]};
    result.object()->Set("requestState",
                         parts_.seal.Seal(Continued(), round, Now()));
  }
  co_return std::move(answer_);
}

Task<CallPipeline::Step<Execution>> CallPipeline::RunSteps() {
  co_await FindTool();
  // Early, so that the receipt shows the approval whatever refuses the call.
  Status approval = co_await CheckApproval();
  conclusion_.approval = decision_.approval;
  NotePayment();
  CO_RETURN_IF_ERROR(co_await AnswerRetry());
  CO_RETURN_IF_ERROR(co_await Decide(std::move(approval)));
  CO_RETURN_IF_ERROR(co_await Route());
  CO_RETURN_IF_ERROR(co_await AskForApproval());
  CO_RETURN_IF_ERROR(RefuseReplay());
  CO_RETURN_IF_ERROR(co_await ReservePayment());
  CO_RETURN_IF_ERROR(co_await RecordIntent());
  CO_RETURN_IF_ERROR(co_await StoreAuthorization());
  UpstreamCall call = CallForUpstream();
  // Last, because the grant and the approval can lapse while the above wait.
  CO_RETURN_IF_ERROR(CheckStillWanted());
  CO_RETURN_IF_ERROR(co_await ConsumeApproval());
  CO_RETURN_IF_ERROR(ReadClockLast());
  co_return co_await Forward(std::move(call));
}

// Once for the whole call, so that the receipt names the upstream that got it.
Task<> CallPipeline::FindTool() {
  tool_ = parts_.catalog->Find(decision_.tool);
  if (tool_ == nullptr && grant_.Covers(decision_.tool)) {
    tool_ = co_await parts_.catalog->FindAfresh(decision_.tool);
  }
  if (tool_ != nullptr && parts_.catalog->upstream_count() > 1) {
    decision_.upstream = tool_->owner.name;
  }
}

Task<Status> CallPipeline::CheckApproval() {
  if (parts_.approvals == nullptr) co_return Status();
  CO_ASSIGN_OR_RETURN(auto verdict,
                      InContext("cannot tell whether the call needs approval",
                                co_await parts_.approvals->Check(
                                    Offer(), decision_.timestamp)));
  has_rule_ = verdict.has_value();
  if (!verdict || (verdict->min_approvers == 0 && !verdict->error)) {
    co_return Status();
  }
  co_return TakeVerdict(*std::move(verdict));
}

// Succeeds for a call that is approved, or that may go on to ask for approval.
Status CallPipeline::TakeVerdict(ApprovalVerdict verdict) {
  approval_is_spent_ = verdict.spent;
  request_ = std::move(verdict.request);
  ApprovalRecord& record = decision_.approval.emplace(
      ApprovalRecord{.required_approvers = verdict.min_approvers,
                     .fields = std::move(verdict.fields),
                     .envelope = std::move(verdict.envelope),
                     .checked_at = decision_.timestamp});
  std::optional<std::string> error = std::move(verdict.error);
  if (!error) {
    const Envelope& envelope = record.envelope.value();
    ASSIGN_OR_RETURN(approved_, ApprovalStatement::FromEnvelope(envelope));
    if (call_.approval.is_null()) call_.approval = envelope.ToJson();
    for (const Signature& signature : envelope.signatures) {
      record.approver_keyids.push_back(signature.keyid);
    }
    // Start-up refuses this, but the approvers' keys can change after it.
    if (!std::ranges::contains(record.approver_keyids, parts_.key.keyid())) {
      return {};
    }
    error = "the gateway's own key cannot approve a call";
    record.approver_keyids.clear();
  }
  record.denial = record.envelope
                      ? *error
                      : "approval rejected: malformed or untrusted statement";
  lacks_approval_ = request_ && call_.approval.is_null();
  if (lacks_approval_) return {};
  return Fail("approval rejected: {}", *error);
}

// An agent that cannot send an approval cannot send an operation id either. Its
// retries share the approval, so they share the id that follows from that.
void CallPipeline::NotePayment() {
  const PaymentRule* rule = parts_.config.payments.RuleFor(decision_.tool);
  if (rule == nullptr) return;
  if (call_.operation_id.empty() && approved_ && request_ &&
      request_->status == RequestStatus::kApproved) {
    const Hash derived =
        Sha256({"agent-custody/operation/v1 ", AsciiLower(approved_->id)});
    call_.operation_id = ToUuid(std::string(derived.view().substr(0, 16)));
  }
  payment_.emplace(parts_, *rule, grant_, decision_, call_.operation_id);
}

// Learning what became of one's own payment sends nothing, so it needs the
// grant but neither an approval nor the policy's leave.
Task<CallPipeline::Step<>> CallPipeline::AnswerRetry() {
  if (!payment_ || !Admit(Status())) co_return Step<>();
  co_await payment_->LookForEarlierAttempt();
  if (!payment_->is_retry()) co_return Step<>();
  decision_.policy = {.allow = true,
                      .reasons = {"retry: the gateway returned the stored "
                                  "outcome and evaluated no policy"},
                      .policy_digest = policy_->digest()};
  co_return Withhold("{}", payment_->RetryReason());
}

Task<CallPipeline::Step<>> CallPipeline::Decide(Status approval) {
  const Status admitted = Admit(approval);
  Status informed = admitted;
  if (admitted) informed = co_await LookUpFacts();

  PolicyDecision& policy = decision_.policy;
  if (informed) {
    policy = policy_->Decide(grant_, decision_.tool, decision_.args,
                             FactValues(), call_.input_responses);
  } else {
    policy = {.errors = {informed.error().message},
              .policy_digest = policy_->digest()};
  }
  // Observe mode relaxes facts and Cedar, never what Admit checks.
  policy.enforced = !(admitted && parts_.config.observe);

  if (policy.allow || !policy.enforced) co_return Step<>();
  co_return std::unexpected(Execution{.status = ExecutionStatus::kDenied,
                                      .reason = policy.DenialReason()});
}

Status CallPipeline::Admit(const Status& approval) {
  if (const Status usable =
          parts_.revocations->CheckGrant(session_.grant(), decision_.timestamp);
      !usable) {
    return Fail("delegation grant {}", usable.error().message);
  }
  if (!grant_.Covers(decision_.tool)) {
    return Fail("tool \"{}\" is not in the delegation scopes", decision_.tool);
  }
  RETURN_IF_ERROR(InContext("the request is ambiguous", RefuseAmbiguity()));
  RETURN_IF_ERROR(ReadContinuation());
  return approval;
}

Status CallPipeline::RefuseAmbiguity() const {
  if (call_.ambiguity) return Fail("{}", *call_.ambiguity);
  if (json::FindNested(decision_.args, Overflows) != nullptr ||
      json::FindNested(call_.input_responses, Overflows) != nullptr) {
    return Fail("a number is too large for a double; send it as a string");
  }
  for (const FactRule& rule : parts_.config.facts) {
    if (rule.AppliesTo(decision_.tool)) {
      RETURN_IF_ERROR(rule.RefuseCaseVariants(decision_.args));
    }
  }
  if (payment_) RETURN_IF_ERROR(payment_->RefuseCaseVariants());
  return policy_->RefuseCaseVariants(decision_.tool, decision_.args,
                                     call_.input_responses);
}

// An approval or a payment covers one request, and no input that follows it.
bool CallPipeline::MayContinue() const {
  return !call_.capabilities.is_null() && !has_rule_ && !payment_ &&
         parts_.config.Continues(decision_.tool);
}

ContinuedCall CallPipeline::Continued() const {
  return {.grant = session_.grant().digests().front(),
          .tool = decision_.tool,
          .args = decision_.args};
}

Status CallPipeline::ReadContinuation() {
  if (call_.input_responses.is_null() && call_.request_state.is_null()) {
    return {};
  }
  if (!MayContinue()) {
    return Fail(
        "this tool takes no inputResponses or requestState: it is not among "
        "the gateway's continuations, needs approval, or is a payment");
  }
  const auto malformed = [&](const Error& error) {
    answer_.protocol_error = {.code = mcp::RpcError::kInvalidParams};
    return std::unexpected(error);
  };
  if (!call_.request_state.is_null()) {
    auto round =
        parts_.seal.Open(Continued(), call_.request_state.text(), Now());
    if (!round) return malformed(round.error());
    decision_.continuation.Set("previousReceiptId", round->receipt_id);
    upstream_state_ = std::move(round->upstream_state);
  }
  if (call_.input_responses.is_null()) return {};
  if (call_.input_responses.object() == nullptr) {
    return malformed({.message = "inputResponses must be an object"});
  }
  decision_.continuation.Set("inputResponses", call_.input_responses);
  return {};
}

Task<Status> CallPipeline::LookUpFacts() {
  for (const FactRule& rule : parts_.config.facts) {
    if (!rule.AppliesTo(decision_.tool)) continue;
    CO_ASSIGN_OR_RETURN(
        auto fact,
        co_await rule.LookUp(*parts_.catalog, decision_.args, UpstreamMeta()));
    if (fact) decision_.facts.push_back(*std::move(fact));
  }
  co_return Status();
}

// A call that has nowhere to go must not cost its approval.
Task<CallPipeline::Step<>> CallPipeline::Route() {
  if (tool_ == nullptr) {
    co_return Withhold("no upstream offers tool \"{}\"", decision_.tool);
  }
  Status sendable = tool_->upstream.CheckCall(CallToSend());
  if (sendable) sendable = co_await tool_->upstream.AwaitReady();
  if (!sendable) co_return Withhold("{}", sendable.error().message);
  co_return Step<>();
}

// After every other reason to refuse, so that nobody is asked in vain.
Task<CallPipeline::Step<>> CallPipeline::AskForApproval() {
  if (!lacks_approval_) co_return Step<>();
  const bool gone =
      call_.control != nullptr && call_.control->cancellation.cancelled();
  auto state = Result<RequestState>(request_.value());
  if (gone && request_->status == RequestStatus::kNone) {
    state = Fail("the client has gone");
  } else if (!gone) {
    state = co_await parts_.approvals->OpenRequest(Offer(),
                                                   PrivacyRule().IsPrivate());
  }
  std::string why;
  if (state) {
    request_ = *std::move(state);
    why = ExplainRequest(*request_,
                         decision_.approval.value().required_approvers);
    answer_.meta.Set(mcp::kRequestKey, RequestMeta(*request_));
    should_wait_ = call_.may_wait && request_->wait.count() > 0;
  } else {
    why = "approval needed, and no request could be opened: " +
          state.error().message;
  }
  decision_.policy = {.errors = {why}, .policy_digest = policy_->digest()};
  conclusion_.approval.value().denial = why;
  co_return std::unexpected(
      Execution{.status = ExecutionStatus::kDenied, .reason = why});
}

// Nothing has been recorded so far, so the call gets one receipt: that of its
// second pass, in which everything is judged afresh.
Task<Result<CallAnswer>> CallPipeline::WaitAndStartAgain() {
  constexpr Duration kPoll(250);
  constexpr int kPollsPerProgress = 4;
  CallControl unwatched;
  CallControl& control = call_.control != nullptr ? *call_.control : unwatched;
  const auto has_gone = [&] {
    return control.cancellation.cancelled() || control.client_has_gone() ||
           StopRequested();
  };
  const auto give_up = std::chrono::steady_clock::now() + request_.value().wait;
  for (int polls = 0; !has_gone() && std::chrono::steady_clock::now() < give_up;
       ++polls) {
    if (control.on_progress && polls % kPollsPerProgress == 0) {
      control.on_progress(
          json::Object()
              .Set("progress", polls / kPollsPerProgress)
              .Set("message",
                   ExplainRequest(
                       *request_,
                       decision_.approval.value().required_approvers)));
    }
    co_await parts_.runtime.loop.Sleep(kPoll);
    const auto verdict = co_await parts_.approvals->Check(Offer(), Now());
    if (!verdict || !*verdict || !(*verdict)->request ||
        (*verdict)->request->status != RequestStatus::kPending) {
      break;
    }
    request_ = (*verdict)->request;
  }
  // An approval must not be spent on a call whose answer nobody will see.
  CallControl withdrawn;
  withdrawn.cancellation.Cancel();
  // The tool's own progress would start again from nothing.
  control.on_progress = nullptr;
  if (has_gone()) call_.control = &withdrawn;
  call_.args = std::move(decision_.args);
  call_.may_wait = false;
  CallPipeline again(parts_, recorder_, session_, std::move(call_));
  co_return co_await std::move(again).Run();
}

// A failed payment keeps its id, so the approval that gave that id is of no
// more use.
Task<> CallPipeline::ReportOutcome() {
  if (!request_ || !conclusion_.approval) co_return;
  const bool used_up = request_->status == RequestStatus::kApproved &&
                       payment_ && payment_->has_failed();
  if (!conclusion_.approval->consumed_at && !used_up) co_return;
  const Status reported = co_await parts_.approvals->ReportOutcome(
      request_->call_key, decision_.receipt_id,
      std::string(NameOf(conclusion_.execution.status)));
  LOG_IF(WARNING, !reported) << "receipt " << decision_.receipt_id
                             << ": approvers will see its outcome as unknown: "
                             << Printable(reported.error().message);
}

CaptureRule CallPipeline::PrivacyRule() const {
  return CaptureRuleFor(parts_.config.capture.rules, decision_.tool,
                        /*offered=*/tool_ != nullptr);
}

// Consuming would refuse it too, but only after it had cost a leaf of the log
// and an operation id.
CallPipeline::Step<> CallPipeline::RefuseReplay() {
  if (!approved_ || !approval_is_spent_) return {};
  return RefuseConsumption(AlreadyUsed(approved_->id).error().message);
}

Task<CallPipeline::Step<>> CallPipeline::ReservePayment() {
  if (!payment_) co_return Step<>();
  CO_RETURN_IF_ERROR(CheckStillWanted());
  const Status reserved =
      co_await payment_->Reserve(recorder_.stores().names.operations);
  if (!reserved) {
    co_return Withhold("operation not forwarded: {}", reserved.error().message);
  }
  if (payment_->is_retry()) co_return Withhold("{}", payment_->RetryReason());
  decision_.operation = payment_->Evidence();
  intent_.operation_id = call_.operation_id;
  co_return Step<>();
}

// From here on, nothing that is stored or signed sees the values that the
// capture rule withholds.
void CallPipeline::FixDecision() {
  intent_.predicate =
      DecisionPredicate(decision_, session_.grant(), parts_.key.keyid());
  if (approved_) intent_.approval_id = approved_->id;
  const CaptureConfig& capture = parts_.config.capture;
  const bool offered = tool_ != nullptr;
  CaptureRule rule = PrivacyRule();
  intent_.capture = rule.mode();
  if (!rule.IsPrivate()) {
    intent_.model = conclusion_.model;
    return;
  }
  concealment_.emplace(std::move(rule), capture.key_if_any());
  intent_.predicate = concealment_->ConcealDecision(
      std::move(intent_.predicate), decision_, offered);
  intent_.salts = concealment_->salts();
}

Task<CallPipeline::Step<>> CallPipeline::RecordIntent() {
  Journal& journal = recorder_.journal();
  FixDecision();
  const bool must_precommit = decision_.strict || payment_;
  intent_.precommit =
      must_precommit ||
      (decision_.policy.allow && parts_.config.Precommits(decision_.tool));
  Status recorded = journal.Write(intent_.ToRecord());
  if (recorded && intent_.precommit) {
    auto authorization = co_await recorder_.Authorize(intent_);
    if (authorization) {
      conclusion_.authorization = *std::move(authorization);
      co_return Step<>();
    }
    const std::string& cause = authorization.error().message;
    if (decision_.policy.enforced || must_precommit) {
      co_return Withhold(
          "the log did not commit the authorization, so the call was not "
          "forwarded: {}",
          cause);
    }
    LOG(WARNING) << "receipt " << decision_.receipt_id
                 << ": forwarding without its authorization, in observe mode: "
                 << Printable(cause);
    recorded = journal.condition();
  }
  // A plain call does not wait: only power loss can take its intent.
  if (recorded && approved_) recorded = co_await journal.Sync();
  if (recorded) co_return Step<>();
  co_return Withhold(
      "the journal did not record the call, so it was not forwarded: {}",
      recorded.error().message);
}

// Until the store has it, anyone may release the reservation.
Task<CallPipeline::Step<>> CallPipeline::StoreAuthorization() {
  if (!payment_) co_return Step<>();
  const Status stored = co_await payment_->StoreAuthorization(
      conclusion_.authorization.value(), Now(), tool_->owner.limits.timeout);
  if (!stored) co_return Withhold("{}", stored.error().message);
  co_return Step<>();
}

CallPipeline::Step<> CallPipeline::CheckStillWanted() {
  if (call_.control != nullptr && call_.control->cancellation.cancelled()) {
    return Withhold("the agent cancelled the call before it was forwarded");
  }
  const Status usable = parts_.revocations->CheckGrant(session_.grant(), Now());
  if (usable) return {};
  return Withhold("the delegation grant {} before the call was forwarded",
                  usable.error().message);
}

Task<CallPipeline::Step<>> CallPipeline::ConsumeApproval() {
  if (!approved_) co_return Step<>();
  ApprovalRecord& record = conclusion_.approval.value();
  CO_RETURN_IF_ERROR(CheckApprovalWindow(Now()));
  const Status consumed = co_await parts_.approvals->Consume(
      Offer(), decision_.receipt_id, recorder_.stores().names.spent_store);
  if (FailedWith(consumed, ErrorCode::kInvalid)) {
    co_return RejectApproval(consumed.error().message);
  }
  if (!consumed) co_return RefuseConsumption(consumed.error().message);
  record.consumed_at = record.checked_at;
  CO_RETURN_IF_ERROR(CheckApprovalWindow(Now()));
  co_return CheckStillWanted();
}

CallPipeline::Step<> CallPipeline::RefuseConsumption(const std::string& why) {
  std::optional<std::string>& denial = conclusion_.approval.value().denial;
  denial = "approval could not be consumed: " + why;
  return Withhold("{}", *denial);
}

CallPipeline::Step<> CallPipeline::CheckApprovalWindow(Instant now) {
  conclusion_.approval.value().checked_at = now;
  const Status valid = approved_.value().CheckWindow(now);
  return valid ? Step<>() : RejectApproval(valid.error().message);
}

CallPipeline::Step<> CallPipeline::RejectApproval(const std::string& error) {
  ApprovalRecord& record = conclusion_.approval.value();
  record.denial = error;
  record.approver_keyids.clear();
  return Withhold("approval rejected before the call was forwarded: {}", error);
}

// No I/O and no signature may come between this reading and the forward.
CallPipeline::Step<> CallPipeline::ReadClockLast() {
  const Instant now = Now();
  if (approved_) RETURN_IF_ERROR(CheckApprovalWindow(now));
  if (!grant_.IsValidAt(now)) {
    return Withhold(
        "the delegation grant is outside its validity window before the call "
        "was forwarded");
  }
  if (payment_ && now >= payment_->send_by()) {
    return Withhold(
        "operation not forwarded: it waited too long after it was authorized");
  }
  if (conclusion_.approval) conclusion_.approval->consumed_at = now;
  return {};
}

// The part that decides whether the upstream can be sent it at all.
UpstreamCall CallPipeline::CallToSend() const {
  UpstreamCall call{.definition = tool_->definition,
                    .args = decision_.args,
                    .exact = has_rule_ || payment_};
  if (payment_) call.idempotency = payment_->idempotency();
  return call;
}

UpstreamCall CallPipeline::CallForUpstream() const {
  UpstreamCall call = CallToSend();
  call.meta = UpstreamMeta().Set(mcp::kObservedKey, FactValues());
  // Breaking off a payment would only leave its outcome unknown.
  if (payment_) {
    call.meta.Set(mcp::kOperationKey, payment_->MetaForUpstream());
  } else {
    call.control = call_.control;
  }
  if (!MayContinue()) return call;
  call.capabilities = InputCapabilities(call_.capabilities);
  if (!call_.input_responses.is_null()) {
    call.continuation.Set("inputResponses", call_.input_responses);
  }
  if (!upstream_state_.is_null()) {
    call.continuation.Set("requestState", upstream_state_);
  }
  return call;
}

Task<Execution> CallPipeline::Forward(UpstreamCall call) {
  recorder_.PrepareToConclude();
  // The first instant at which something that the call rests on no longer
  // holds.
  const Instant end =
      std::min({grant_.expires_at + Duration(1),
                approved_ ? approved_->expires_at : Instant::max(),
                payment_ ? payment_->send_by() : Instant::max()});
  call.valid_for = end - latest_;
  const bool matters = approved_ || payment_;
  UpstreamAnswer result = co_await tool_->upstream.CallTool(std::move(call));
  // People and budgets act on "may have run", so it is not said without cause.
  if (!result && matters && result.error().delivery == Delivery::kNotSent) {
    co_return Withhold("{}", result.error().message).error();
  }
  if (!result) co_return Broken(result.error());
  if (IsHandleOrUnknown(*result)) {
    co_return Broken({.message = "the upstream answered with a task or another "
                                 "handle, which the gateway does not follow"});
  }
  if (AsksForInput(*result) && !MayContinue()) {
    co_return Broken(
        {.message = "the upstream asked for more input, which this call may "
                    "not give; nothing more was sent"});
  }
  session_.NoteServedFacts((*result)["_meta"][mcp::kFactsKey]);
  co_return Execution::Answered(*std::move(result));
}

Execution CallPipeline::Broken(const UpstreamError& error) {
  // Only if it is the agent that lacks the capability, not the gateway that
  // kept it back.
  if (error.rpc_error["code"].safe_integer() ==
          std::to_underlying(mcp::RpcError::kMissingCapability) &&
      !call_.capabilities.is_null() &&
      (MayContinue() || InputCapabilities(call_.capabilities).empty())) {
    answer_.protocol_error = {.code = mcp::RpcError::kMissingCapability,
                              .data = error.rpc_error["data"]};
  }
  return {.status = ExecutionStatus::kError,
          .reason = error.message + (error.delivery == Delivery::kUnknown
                                         ? "; the outcome is unknown"
                                         : "")};
}

Instant CallPipeline::Now() {
  return latest_ = std::max(latest_, parts_.runtime.clock.Now());
}

OfferedApproval CallPipeline::Offer() const {
  return {.call = {.principal = grant_.principal,
                   .agent = grant_.agent,
                   .tool = decision_.tool,
                   .args = decision_.args},
          .envelope = call_.approval,
          .grant_signers = session_.grant().signers()};
}

json::Object CallPipeline::UpstreamMeta() const {
  return json::Object()
      .Set(mcp::kReceiptKey, decision_.receipt_id)
      .Set(mcp::kAgentKey, grant_.agent)
      .Set(mcp::kPrincipalKey, grant_.principal);
}

json::Value CallPipeline::FactValues() const {
  json::Object values;
  for (const Fact& fact : decision_.facts) values.Set(fact.name, fact.value);
  return values;
}

}  // namespace custody
