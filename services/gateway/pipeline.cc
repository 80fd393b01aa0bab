#include "services/gateway/pipeline.h"

#include <absl/log/log.h>

#include <algorithm>
#include <utility>

#include "core/json/search.h"
#include "core/json/write.h"
#include "core/text/unicode.h"
#include "platform/runtime/diagnostics.h"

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
                           CallMetrics& metrics, Session& session,
                           ToolCall call)
    : parts_(parts),
      recorder_(recorder),
      metrics_(metrics),
      laps_(metrics),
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
    place_at_upstream_ = nullptr;
    co_return co_await WaitAndStartAgain();
  }
  conclusion_.execution =
      outcome ? *std::move(outcome) : std::move(outcome).error();
  if (intent_.predicate.is_null()) FixDecision();
  if (payment_) {
    co_await payment_->Settle(conclusion_.execution);
    conclusion_.operation = payment_->Evidence();
  }
  const Result<Filing> filing = co_await recorder_.Conclude(
      std::move(open), std::move(intent_), conclusion_,
      concealment_ ? &*concealment_ : nullptr);
  CO_RETURN_IF_ERROR(filing);

  co_await ReportOutcome();
  laps_.End(Stage::kReceipt);
  answer_.log_pending = *filing == Filing::kLogPending;
  answer_.execution = std::move(conclusion_.execution);
  if (payment_) co_await payment_->Complete(answer_);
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
  laps_.End(Stage::kCheck);

  CO_RETURN_IF_ERROR(Gate("retry", co_await AnswerRetry()));
  CO_RETURN_IF_ERROR(Gate("policy", co_await Decide(std::move(approval))));
  CO_RETURN_IF_ERROR(Gate("no_upstream", co_await Route()));
  CO_RETURN_IF_ERROR(Gate("approval_missing", co_await AskForApproval()));
  CO_RETURN_IF_ERROR(Gate("replay", RefuseReplay()));
  laps_.End(Stage::kDecide);

  CO_RETURN_IF_ERROR(Gate("payment", co_await ReservePayment()));
  CO_RETURN_IF_ERROR(Gate("evidence", co_await RecordIntent()));
  CO_RETURN_IF_ERROR(Gate("payment", co_await StoreAuthorization()));
  UpstreamCall call = CallForUpstream();
  laps_.End(Stage::kRecord);

  // Last, because the grant and the approval can lapse while the above wait.
  CO_RETURN_IF_ERROR(CheckStillWanted());
  CO_RETURN_IF_ERROR(Gate("approval_rejected", co_await ConsumeApproval()));
  if (approved_) laps_.End(Stage::kConsume);
  CO_RETURN_IF_ERROR(Gate("expired", ReadClockLast()));

  Execution execution = co_await Forward(std::move(call));
  laps_.End(Stage::kUpstream);
  if (!Ran(execution.status)) answer_.reason_code = "upstream";
  co_return execution;
}

CallPipeline::Step<> CallPipeline::Gate(std::string_view reason_code,
                                        Step<> step) {
  if (!step && answer_.reason_code.empty()) answer_.reason_code = reason_code;
  return step;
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
  if (std::string_view ignored; !payment_ || !Admit(Status(), ignored)) {
    co_return Step<>();
  }
  co_await payment_->LookForEarlierAttempt();
  if (!payment_->is_retry()) co_return Step<>();
  decision_.policy = {.allow = true,
                      .reasons = {"retry: the gateway returned the stored "
                                  "outcome and evaluated no policy"},
                      .policy_digest = policy_->digest()};
  co_return Withhold("{}", payment_->RetryReason());
}

Task<CallPipeline::Step<>> CallPipeline::Decide(Status approval) {
  std::string_view refuser;
  const Status admitted = Admit(approval, refuser);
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
  if (!informed) answer_.reason_code = admitted ? "facts" : refuser;
  co_return std::unexpected(Execution{.status = ExecutionStatus::kDenied,
                                      .reason = policy.DenialReason()});
}

Status CallPipeline::Admit(const Status& approval,
                           std::string_view& reason_code) {
  reason_code = "grant";
  if (const Status usable =
          parts_.revocations->CheckGrant(session_.grant(), decision_.timestamp);
      !usable) {
    return Fail("delegation grant {}", usable.error().message);
  }
  reason_code = "scope";
  if (!grant_.Covers(decision_.tool)) {
    return Fail("tool \"{}\" is not in the delegation scopes", decision_.tool);
  }
  reason_code = "ambiguous";
  RETURN_IF_ERROR(InContext("the request is ambiguous", RefuseAmbiguity()));
  RETURN_IF_ERROR(ReadContinuation());
  if (!decision_.approval) {
    reason_code = "approvals_unavailable";
  } else {
    reason_code =
        call_.approval.is_null() ? "approval_missing" : "approval_rejected";
  }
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
  if (parts_.catalog->upstream_count() > 1) {
    auto place = tool_->load.Enter(json::Compact(decision_.args).size());
    if (!place) {
      co_return Withhold(
          "upstream {} has too many calls under way; try again shortly",
          json::Quote(tool_->owner.name));
    }
    place_at_upstream_ = *std::move(place);
  }
  Status sendable = tool_->upstream.CheckCall(CallToSend());
  if (sendable) sendable = co_await tool_->upstream.AwaitReady();
  if (!sendable) co_return Withhold("{}", sendable.error().message);
  co_return Step<>();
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
  if (payment_->is_retry()) {
    co_return Gate("retry", Withhold("{}", payment_->RetryReason()));
  }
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
  Status recorded = journal.Write(intent_);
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
    LOG(WARNING) << AboutReceipt(decision_.receipt_id)
                 << "forwarding without its authorization, in observe mode: "
                 << Printable(cause);
    recorded = journal.condition();
  }
  // A plain call does not wait where only power loss can take its intent.
  if (recorded && (approved_ || !journal.writes_through())) {
    recorded = co_await journal.Sync();
  }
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
    return Gate(
        "cancelled",
        Withhold("the agent cancelled the call before it was forwarded"));
  }
  const Status usable = parts_.revocations->CheckGrant(session_.grant(), Now());
  if (usable) return {};
  return Gate("grant",
              Withhold("the delegation grant {} before the call was forwarded",
                       usable.error().message));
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
  if (!consumed) {
    co_return Gate(FailedWith(consumed, ErrorCode::kAlreadyExists)
                       ? "replay"
                       : "approvals_unavailable",
                   RefuseConsumption(consumed.error().message));
  }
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
  if (recorder_.journal().lease() <= Duration(0)) {
    return Gate("evidence", Withhold("the gateway lost touch with its database "
                                     "before the call was forwarded"));
  }
  if (conclusion_.approval) conclusion_.approval->consumed_at = now;
  return {};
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

json::Value CallPipeline::FactValues() const {
  json::Object values;
  for (const Fact& fact : decision_.facts) values.Set(fact.name, fact.value);
  return values;
}

}  // namespace custody
