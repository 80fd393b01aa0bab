#include "services/gateway/payments/reconciler.h"

#include <algorithm>
#include <utility>

#include "core/json/search.h"
#include "core/json/write.h"
#include "core/receipt/statement.h"
#include "services/gateway/payments/ledger.h"

namespace custody {
namespace {

// A gateway that takes longer than this to log an authorization loses its
// reservation, and then withholds the call.
constexpr std::chrono::minutes kTimeToAuthorize(1);

// A receipt must not show what its original withheld, whatever the config says
// now.
CaptureRule RuleFor(const CaptureConfig& capture, const Operation& operation,
                    const json::Value& original) {
  CaptureRule rule =
      CaptureRuleFor(capture.rules, operation.tool, /*offered=*/true);
  const auto earlier = ParseCaptureMode(original["capture"]["mode"].text());
  if (!earlier) return rule;
  const bool result_was_shown = original["execution"]["result"].Has("content");
  if (!rule.IsPrivate()) {
    return CaptureRule::Of(CaptureSide{.mode = *earlier}, {}, {});
  }
  if (!rule.result.IsPrivate() && !result_was_shown) {
    rule.result = {.mode = rule.mode()};
  }
  return rule;
}

bool Lists(const json::Value& states, const json::Value& state) {
  return state.string() != nullptr &&
         std::ranges::contains(states.items(), state.text(),
                               &json::Value::text);
}

// The final status that the provider's `record` means, if any.
std::optional<OperationStatus> VerdictOf(const Operation& operation,
                                         const json::Value& record) {
  const json::Value& lookup = operation.lookup;
  const json::Value& state = json::At(record, lookup["statusPath"].text());
  if (Lists(lookup["confirmed"], state)) return OperationStatus::kConfirmed;
  if (Lists(lookup["failed"], state)) return OperationStatus::kFailed;
  return std::nullopt;
}

}  // namespace

// The store is shared, so nothing in it is believed that our key has not
// signed.
Result<Reconciler::Original> Reconciler::CheckOriginal(
    const Operation& operation, json::Value bundle) const {
  Original original{.bundle = std::move(bundle)};
  KeySet ours;
  ours.Add(parts_.key.public_key());
  ASSIGN_OR_RETURN(const Envelope envelope,
                   Envelope::FromJson(original.bundle["envelope"]));
  RETURN_IF_ERROR(
      InContext("its original receipt", FirstSigner(envelope, ours)));
  original.predicate =
      PeekStatement(original.bundle["envelope"]).Take("predicate");
  const json::Value expected = OperationEvidence(operation, operation.status);
  for (const char* member :
       {"idempotencyKey", "lookupDigest", "originalReceiptId", "budget"}) {
    if (!json::Same(original.predicate["operation"][member],
                    expected[member])) {
      return Fail("the stored operation and its signed original differ in {}",
                  member);
    }
  }
  return original;
}

// Returns nothing if that makes the operation final without the provider.
Task<Result<std::optional<Reconciler::Original>>> Reconciler::Prepare(
    Operation& operation) {
  Operations& store = *parts_.operations;
  if (IsFinal(operation.status)) co_return std::nullopt;
  if (operation.issuer_keyid != parts_.key.keyid()) {
    co_return Fail(
        "it was made under gateway key {}; use a config with that key",
        ShortId(operation.issuer_keyid));
  }
  if (!operation.settled_by.empty()) {
    CO_RETURN_IF_ERROR(co_await FinishSettlement(operation));
    co_return std::nullopt;
  }
  const Instant now = parts_.runtime.clock.Now();
  if (!operation.in_flight_until &&
      now >= operation.created_at + kTimeToAuthorize) {
    CO_ASSIGN_OR_RETURN(const bool released,
                        co_await Amend(store, operation, [](Operation& next) {
                          next.status = OperationStatus::kFailed;
                          return !next.in_flight_until;
                        }));
    if (released) co_return std::nullopt;
  }
  if (!operation.in_flight_until) {
    co_return Fail("its call may still be in flight; try again after {}",
                   FormatInstant(operation.created_at + kTimeToAuthorize));
  }
  const auto receipt = co_await parts_.evidence->Read(
      operation.original_receipt_id, BundleKind::kReceipt);
  if (FailedWith(receipt, ErrorCode::kUnavailable)) {
    co_return std::unexpected(receipt.error());
  }
  CO_ASSIGN_OR_RETURN(
      Original original,
      CheckOriginal(operation,
                    receipt.value_or(operation.evidence["authorization"])));
  // The store may have missed what the receipt says.
  const auto signed_status =
      ParseOperationStatus(original.predicate["operation"]["status"].text());
  if (signed_status && *signed_status != OperationStatus::kSubmitted) {
    CO_RETURN_IF_ERROR(
        co_await RecordFirstOutcome(store, operation, *signed_status));
  }
  if (IsFinal(operation.status)) co_return std::nullopt;
  if (operation.status == OperationStatus::kSubmitted &&
      now < *operation.in_flight_until) {
    co_return Fail("its call may still be in flight; try again after {}",
                   FormatInstant(*operation.in_flight_until));
  }
  co_return original;
}

Task<Result<Reconciler::ProviderAnswer>> Reconciler::AskProvider(
    const Operation& operation, Options options) {
  const json::Value& lookup = operation.lookup;
  const std::string_view name = lookup["tool"].text();
  if (!options.provider_moved &&
      ProviderDigest(*parts_.catalog, operation.tool, name) !=
          operation.provider_digest) {
    co_return Fail(
        "the provider's address or tools have changed since it was paid; if it "
        "is the same provider, reconcile with --provider-moved");
  }
  const auto tool = parts_.catalog->Find(name);
  if (tool == nullptr) {
    co_return Fail("no upstream offers tool {}", json::Quote(name));
  }
  CO_RETURN_IF_ERROR(co_await tool->upstream.AwaitReady());
  CallControl control;
  const std::stop_callback giving_up(options.stop,
                                     [&] { control.cancellation.Cancel(); });
  int status = 200;
  UpstreamCall call{.definition = tool->definition,
                    .args = lookup["args"],
                    .control = &control,
                    .http_status = &status};
  UpstreamAnswer result = co_await tool->upstream.CallTool(std::move(call));
  if (!result) {
    co_return Fail("the lookup failed: {}",
                   result.error().rpc_error.is_null()
                       ? result.error().message
                       : "the provider answered with an MCP error");
  }
  ProviderAnswer answer{.result = *std::move(result)};
  const bool is_error = answer.result["isError"].boolean() == true;
  const auto text = FirstTextValue(answer.result).value_or(std::nullopt);
  json::Value record = text.value_or(nullptr);
  // An MCP tool's error may mean anything. Nor is a page of HTML an answer, or
  // an empty body, for which a REST upstream gives just the status.
  const bool says_nothing =
      !text || record.string() != nullptr ||
      json::Same(record, json::Object().Set("status", status));
  answer.clear_cut = is_error ? status == 404 || status == 410 : !says_nothing;
  if (!is_error && json::At(record, lookup["identityPath"].text()).text() ==
                       operation.idempotency_key) {
    answer.record = std::move(record);
  }
  co_return answer;
}

Task<Result<Operation>> Reconciler::Reconcile(std::string id, Options options) {
  CO_ASSIGN_OR_RETURN(Operation operation,
                      co_await parts_.operations->Get(std::move(id)));
  CO_ASSIGN_OR_RETURN(const auto original, co_await Prepare(operation));
  if (!original) co_return operation;
  CO_ASSIGN_OR_RETURN(ProviderAnswer answer,
                      co_await AskProvider(operation, std::move(options)));
  if (!answer.clear_cut) {
    co_return Fail(
        "the lookup failed: the provider answered with an error, or not with "
        "JSON");
  }
  if (answer.record.is_null()) {
    co_return Fail(
        "the provider gave no record with this idempotency key; if it never "
        "received the call, use `agent-custody operations close`");
  }
  const auto verdict = VerdictOf(operation, answer.record);
  if (!verdict) {
    co_return Fail("the provider's record is not yet confirmed or failed");
  }
  Conclusion conclusion{
      .reconciliation = json::Object()
                            .Set("original", original->bundle)
                            .Set("lookup", operation.lookup),
      .execution = Execution::Answered(std::move(answer.result))};
  CO_RETURN_IF_ERROR(co_await Settle(operation, *original, *verdict,
                                     std::move(conclusion), ""));
  co_return operation;
}

Task<Result<Operation>> Reconciler::Close(std::string id, std::string reason,
                                          bool force) {
  CO_ASSIGN_OR_RETURN(Operation operation,
                      co_await parts_.operations->Get(std::move(id)));
  CO_ASSIGN_OR_RETURN(const auto original, co_await Prepare(operation));
  if (original) {
    const auto answer =
        co_await AskProvider(operation, {.provider_moved = force});
    const json::Value record = answer ? answer->record : json::Value();
    if (VerdictOf(operation, record)) {
      co_return Fail(
          "the provider has a record of it; use `agent-custody reconcile`");
    }
    if (!force && !record.is_null()) {
      co_return Fail(
          "the provider has a record of it, with a status that is not final; "
          "if that status does mean failure, add --force");
    }
    if (!force && (!answer || !answer->clear_cut)) {
      co_return Fail(
          "the provider could not be asked ({}); to close it all the same, add "
          "--force",
          answer ? "it answered with an error that need not mean \"no such "
                   "payment\""
                 : answer.error().message);
    }
    if (!force && operation.status == OperationStatus::kPending) {
      co_return Fail(
          "the provider acknowledged the call, so it is pending; to close it "
          "all the same, add --force");
    }
    if (!force && parts_.runtime.clock.Now() < operation.in_flight_until) {
      co_return Fail(
          "its call may still be in flight; try again after {}, or add --force",
          FormatInstant(operation.in_flight_until.value()));
    }
    Conclusion conclusion{
        .execution = {.status = ExecutionStatus::kWithheld,
                      .reason = "closed by an operator: " + reason}};
    CO_ASSIGN_OR_RETURN(
        const bool ours,
        co_await Settle(operation, *original, OperationStatus::kFailed,
                        std::move(conclusion), reason));
    if (ours) co_return operation;
  }
  co_return Fail("it is {} already", NameOf(operation.status));
}

// The signed bytes are stored before they are logged, and the first to be
// stored are the ones that everybody logs, so there is never a second outcome.
Task<Result<bool>> Reconciler::Settle(Operation& operation,
                                      const Original& original,
                                      OperationStatus status,
                                      Conclusion conclusion,
                                      std::string close_reason) {
  const bool closing = !close_reason.empty();
  const Decision decision{
      .receipt_id = RandomUuid(),
      .timestamp = std::max(parts_.runtime.clock.Now(),
                            ParseInstant(original.predicate["timestamp"].text())
                                .value_or(Instant())),
      .args = closing ? json::Object() : operation.lookup["args"],
      .policy = {.allow = true,
                 .reasons = {closing
                                 ? "closure: an operator closed the operation "
                                   "and no policy was evaluated"
                                 : "reconciliation: the gateway read the "
                                   "provider record and evaluated no policy"},
                 .policy_digest = parts_.policy->Current()->digest()},
      .strict = parts_.config.strict};
  conclusion.operation = OperationEvidence(operation, status);
  const CaptureConfig& capture = parts_.config.capture;
  const CaptureRule rule = RuleFor(capture, operation, original.predicate);
  Concealment concealment(rule, capture.key_if_any());
  json::Value predicate = SequelPredicate(decision, original.predicate);
  predicate = rule.IsPrivate()
                  ? concealment.ConcealedReceipt(
                        concealment.ConcealDecision(std::move(predicate),
                                                    decision, true),
                        conclusion)
                  : ReceiptPredicate(std::move(predicate), conclusion);
  json::Object settlement =
      json::Object()
          .Set("status", NameOf(status))
          .Set("envelope", SignStatement(kReceiptType, predicate, parts_.key))
          .Set("salts", concealment.salts());
  if (!closing) {
    settlement.Set("result",
                   ResultToStore(capture, rule.ResultMode(), operation,
                                 conclusion.execution.result));
  }
  CO_RETURN_IF_ERROR(
      co_await Amend(*parts_.operations, operation, [&](Operation& next) {
        if (!next.settled_by.empty()) return false;
        next.settled_by = decision.receipt_id;
        if (!rule.IsPrivate()) next.close_reason = close_reason;
        next.evidence.object()->Set("settlement", settlement);
        return true;
      }));
  CO_RETURN_IF_ERROR(co_await FinishSettlement(operation));
  co_return operation.settled_by == decision.receipt_id;
}

Task<Status> Reconciler::FinishSettlement(Operation& operation) {
  if (IsFinal(operation.status)) co_return Status();
  const json::Value& settlement = operation.evidence["settlement"];
  const auto status = ParseOperationStatus(settlement["status"].text());
  if (!status || !IsUuid(operation.settled_by)) {
    co_return Fail("its stored settlement is damaged");
  }
  SignedReceipt receipt{.id = operation.settled_by,
                        .envelope = settlement["envelope"],
                        .salts = settlement["salts"].members()};
  CO_RETURN_IF_ERROR(co_await gateway_.recorder().File(std::move(receipt)));
  CO_RETURN_IF_ERROR(
      co_await Amend(*parts_.operations, operation, [&](Operation& next) {
        next.status = *status;
        // The log and the receipts have these now.
        json::Value& kept = *next.evidence.object()->Find("settlement");
        kept.Take("envelope");
        kept.Take("salts");
        return true;
      }));
  co_return Status();
}

}  // namespace custody
