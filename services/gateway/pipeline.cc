#include "services/gateway/pipeline.h"

#include <absl/log/log.h>

#include <algorithm>
#include <utility>

#include "core/json/search.h"
#include "core/text/unicode.h"
#include "services/gateway/mcp/protocol.h"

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
                           const std::string& spent_store_id, Session& session,
                           ToolCall call)
    : parts_(parts),
      recorder_(recorder),
      spent_store_id_(spent_store_id),
      session_(session),
      grant_(session.grant().grant()),
      policy_(parts.policy->Current()),
      offered_envelope_(std::move(call.approval)),
      ambiguity_(std::move(call.ambiguity)),
      latest_(parts.runtime.clock.Now()),
      decision_{.timestamp = latest_,
                .tool = call.tool,
                .upstream = parts.catalog.OwnerName(call.tool),
                .args = std::move(call.args),
                .consumed_fact_ids = session.consumed_fact_ids(),
                .strict = parts.config.strict},
      conclusion_{.model = std::move(call.model)} {}

Task<Result<CallAnswer>> CallPipeline::Run() && {
  CO_ASSIGN_OR_RETURN(Recorder::OpenCall open, recorder_.Begin());
  decision_.receipt_id = open.receipt_id;
  Step<Execution> outcome = co_await RunSteps();
  if (intent_.predicate.is_null()) FixDecision();
  conclusion_.execution =
      outcome ? *std::move(outcome) : std::move(outcome).error();
  CO_ASSIGN_OR_RETURN(
      const Filing filing,
      co_await recorder_.Conclude(std::move(open), std::move(intent_), conclusion_, concealment_ ? &*concealment_ : nullptr));
  co_return CallAnswer{.receipt_id = decision_.receipt_id,
                       .execution = std::move(conclusion_.execution),
                       .log_pending = filing == Filing::kLogPending};
}

Task<CallPipeline::Step<Execution>> CallPipeline::RunSteps() {
  // First, so that the receipt shows the approval whatever refuses the call.
  Status approval = co_await CheckApproval();
  CO_RETURN_IF_ERROR(co_await Decide(std::move(approval)));
  CO_ASSIGN_OR_RETURN(Upstream* upstream, Route());
  CO_RETURN_IF_ERROR(co_await RecordIntent());
  json::Value params =
      mcp::CallParams(decision_.tool, decision_.args,
                      UpstreamMeta().Set(mcp::kObservedKey, FactValues()));
  // Last, because the grant and the approval can lapse while the above wait.
  CO_RETURN_IF_ERROR(CheckGrantAgain());
  CO_RETURN_IF_ERROR(co_await ConsumeApproval());
  CO_RETURN_IF_ERROR(ReadClockLast());
  co_return co_await Forward(*upstream, std::move(params));
}

Task<Status> CallPipeline::CheckApproval() {
  if (parts_.approvals == nullptr) co_return Status();
  CO_ASSIGN_OR_RETURN(auto verdict,
                      InContext("cannot tell whether the call needs approval",
                                co_await parts_.approvals->Check(
                                    Offer(), decision_.timestamp)));
  if (!verdict) co_return Status();

  ApprovalRecord& record = decision_.approval.emplace(
      ApprovalRecord{.required_approvers = verdict->rule.min_approvers,
                     .fields = verdict->rule.fields,
                     .envelope = std::move(verdict->envelope),
                     .checked_at = decision_.timestamp});
  std::optional<std::string> error = std::move(verdict->error);
  if (!error) {
    const Envelope& envelope = record.envelope.value();
    CO_ASSIGN_OR_RETURN(approved_, ApprovalStatement::FromEnvelope(envelope));
    for (const Signature& signature : envelope.signatures) {
      record.approver_keyids.push_back(signature.keyid);
    }
    // Start-up refuses this, but the service's keys can change after it.
    if (!std::ranges::contains(record.approver_keyids, parts_.key.keyid())) {
      co_return Status();
    }
    error = "the gateway's own key cannot approve a call";
    record.approver_keyids.clear();
  }
  record.denial = record.envelope
                      ? *error
                      : "approval rejected: malformed or untrusted statement";
  co_return Fail("approval rejected: {}", *error);
}

Task<CallPipeline::Step<>> CallPipeline::Decide(Status approval) {
  const Status admitted = Admit(approval);
  Status informed = admitted;
  if (admitted) informed = co_await LookUpFacts();

  PolicyDecision& policy = decision_.policy;
  if (informed) {
    policy =
        policy_->Decide(grant_, decision_.tool, decision_.args, FactValues());
  } else {
    policy = {.errors = {informed.error().message},
              .policy_digest = policy_->digest()};
  }
  // Observe mode relaxes facts and Cedar, never what Admit checks.
  policy.enforced = !(admitted && parts_.config.observe);
  conclusion_.approval = decision_.approval;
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
  return approval;
}

Status CallPipeline::RefuseAmbiguity() const {
  if (ambiguity_) return Fail("{}", *ambiguity_);
  if (json::FindNested(decision_.args, Overflows) != nullptr) {
    return Fail("a number is too large for a double; send it as a string");
  }
  for (const FactRule& rule : parts_.config.facts) {
    if (rule.AppliesTo(decision_.tool)) {
      RETURN_IF_ERROR(rule.RefuseCaseVariants(decision_.args));
    }
  }
  return policy_->RefuseCaseVariants(decision_.tool, decision_.args);
}

Task<Status> CallPipeline::LookUpFacts() {
  for (const FactRule& rule : parts_.config.facts) {
    if (!rule.AppliesTo(decision_.tool)) continue;
    CO_ASSIGN_OR_RETURN(
        auto fact,
        co_await rule.LookUp(parts_.catalog, decision_.args, UpstreamMeta()));
    if (fact) decision_.facts.push_back(*std::move(fact));
  }
  co_return Status();
}

// A call that has nowhere to go must not cost its approval.
CallPipeline::Step<Upstream*> CallPipeline::Route() const {
  const auto upstream = parts_.catalog.Route(decision_.tool);
  if (!upstream) return Withhold("{}", upstream.error().message);
  return *upstream;
}

// From here on, nothing that is stored or signed sees the values that the
// capture rule withholds.
void CallPipeline::FixDecision() {
  intent_.predicate =
      DecisionPredicate(decision_, session_.grant(), parts_.key.keyid());
  if (approved_) intent_.approval_id = approved_->id;
  const CaptureConfig& capture = parts_.config.capture;
  const bool offered = parts_.catalog.Offers(decision_.tool);
  CaptureRule rule = CaptureRuleFor(capture.rules, decision_.tool, offered);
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
  intent_.precommit =
      decision_.strict ||
      (decision_.policy.allow && parts_.config.Precommits(decision_.tool));
  Status recorded = journal.Write(intent_.ToRecord());
  if (recorded && intent_.precommit) {
    auto authorization = co_await recorder_.Authorize(intent_);
    if (authorization) {
      conclusion_.authorization = *std::move(authorization);
      co_return Step<>();
    }
    const std::string& cause = authorization.error().message;
    if (decision_.policy.enforced || decision_.strict) {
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

CallPipeline::Step<> CallPipeline::CheckGrantAgain() {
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
      Offer(), decision_.receipt_id, spent_store_id_);
  if (FailedWith(consumed, ErrorCode::kInvalid)) {
    co_return RejectApproval(consumed.error().message);
  }
  if (!consumed) {
    record.denial =
        "approval could not be consumed: " + consumed.error().message;
    co_return Withhold("{}", *record.denial);
  }
  record.consumed_at = record.checked_at;
  CO_RETURN_IF_ERROR(CheckApprovalWindow(Now()));
  co_return CheckGrantAgain();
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
  if (conclusion_.approval) conclusion_.approval->consumed_at = now;
  return {};
}

Task<Execution> CallPipeline::Forward(Upstream& upstream, json::Value params) {
  recorder_.PrepareToConclude();
  // The first instant at which the grant or the approval no longer holds.
  const Instant end =
      std::min(grant_.expires_at + Duration(1),
               approved_ ? approved_->expires_at : Instant::max());
  Result<json::Value> result =
      co_await upstream.CallTool(std::move(params), end - latest_);
  if (!result) {
    const bool silent = result.error().code == ErrorCode::kUnavailable;
    co_return Execution{.status = ExecutionStatus::kError,
                        .reason = result.error().message +
                                  (silent ? "; the outcome is unknown" : "")};
  }
  session_.NoteServedFacts((*result)["_meta"][mcp::kFactsKey]);
  co_return Execution::Answered(*std::move(result));
}

Instant CallPipeline::Now() {
  return latest_ = std::max(latest_, parts_.runtime.clock.Now());
}

OfferedApproval CallPipeline::Offer() const {
  return {.call = {.principal = grant_.principal,
                   .agent = grant_.agent,
                   .tool = decision_.tool,
                   .args = decision_.args},
          .envelope = offered_envelope_};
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
