#include "services/gateway/payments/payment.h"

#include <absl/log/log.h>

#include <algorithm>
#include <utility>

#include "core/json/key_case.h"
#include "core/json/search.h"
#include "core/json/write.h"
#include "core/text/unicode.h"
#include "platform/runtime/diagnostics.h"
#include "services/gateway/facts.h"
#include "services/gateway/payments/ledger.h"

namespace custody {
namespace {

bool IsOperationId(const std::string& id) {
  return IsUuid(id) && id == AsciiLower(id);
}

// A retry cannot know that the first attempt is still under way.
OperationStatus AsSeenByARetry(OperationStatus status) {
  return status == OperationStatus::kSubmitted ? OperationStatus::kUnknown
                                               : status;
}

}  // namespace

Payment::Payment(GatewayParts& parts, const PaymentRule& rule,
                 const Grant& grant, const Decision& decision, std::string id)
    : parts_(parts),
      rule_(rule),
      decision_(decision),
      wanted_{
          .id = std::move(id),
          .principal = grant.principal,
          .agent = grant.agent,
          .tool = decision.tool,
          .budget = rule.budget,
          .currency = std::string(
              decision.args[rule.currency_field].text().substr(0, 4)),
          .amount = decision.args[rule.amount_field].safe_integer().value_or(0),
          .original_receipt_id = decision.receipt_id,
          .issuer_keyid = parts.key.keyid()} {
  // With every digit, since two long account numbers can share a canonical
  // form.
  wanted_.args_digest =
      Sha256({wanted_.id, json::CanonicalWithDigits(decision.args)}).Hex();
}

Status Payment::RefuseCaseVariants() const {
  RETURN_IF_ERROR(
      json::RefuseCaseVariantOf(rule_.amount_field, decision_.args.members()));
  return json::RefuseCaseVariantOf(rule_.currency_field,
                                   decision_.args.members());
}

// Whatever goes wrong here, Reserve meets it again and reports it.
Task<> Payment::LookForEarlierAttempt() {
  if (!IsOperationId(wanted_.id)) co_return;
  Result<Operation> known = co_await parts_.operations->Get(wanted_.id);
  if (!known || !known->CheckSameCall(wanted_)) co_return;
  stored_ = *std::move(known);
  status_ = AsSeenByARetry(stored_->status);
}

Task<Status> Payment::Reserve(const std::string& store_id) {
  if (!IsOperationId(wanted_.id)) {
    co_return Fail(
        "a payment needs a lowercase UUID in _meta[\"{}\"], the same for every "
        "retry",
        mcp::kOperationKey);
  }
  CO_ASSIGN_OR_RETURN(
      wanted_.provider_digest,
      ProviderDigest(*parts_.catalog, rule_.tool, rule_.reconcile.tool));
  wanted_.idempotency_key =
      Digest(json::Object()
                 .Set("issuerKeyid", wanted_.issuer_keyid)
                 .Set("providerDigest", wanted_.provider_digest)
                 .Set("tool", wanted_.tool)
                 .Set("principal", wanted_.principal)
                 .Set("agent", wanted_.agent)
                 .Set("id", wanted_.id));
  wanted_.lookup = rule_.reconcile.LookupFor(wanted_.idempotency_key);
  CO_ASSIGN_OR_RETURN(stored_,
                      co_await parts_.operations->Reserve(wanted_, store_id));
  if (is_retry()) status_ = AsSeenByARetry(stored_->status);
  co_return Status();
}

bool Payment::is_retry() const {
  return stored_ && stored_->original_receipt_id != decision_.receipt_id;
}

Task<Status> Payment::StoreAuthorization(const json::Value& bundle, Instant now,
                                         Duration timeout) {
  send_by_ = now + std::chrono::minutes(1);
  timeout_ = timeout;
  CO_ASSIGN_OR_RETURN(
      const bool stored,
      InContext("operation not forwarded",
                co_await Amend(
                    *parts_.operations, stored_.value(), [&](Operation& next) {
                      next.in_flight_until = send_by_ + timeout;
                      next.evidence.object()->Set("authorization", bundle);
                      return next.status == OperationStatus::kSubmitted &&
                             next.settled_by.empty();
                    })));
  if (stored) co_return Status();
  co_return Fail("operation was closed ({}) before its call was forwarded",
                 NameOf(stored_->status));
}

Idempotency Payment::idempotency() const {
  return {.header = rule_.idempotency_header, .key = wanted_.idempotency_key};
}

json::Value Payment::MetaForUpstream() const {
  return json::Object()
      .Set("id", wanted_.id)
      .Set("idempotencyKey", wanted_.idempotency_key);
}

// Only the provider's own record is final, so even a refusal stays open.
OperationStatus Payment::StatusAfter(const Execution& execution) const {
  if (!WasForwarded(execution.status)) return OperationStatus::kFailed;
  if (execution.status != ExecutionStatus::kExecuted) {
    return OperationStatus::kUnknown;
  }
  const json::Value answer =
      FirstTextValue(execution.result).value_or(std::nullopt).value_or(nullptr);
  const std::string* state =
      json::At(answer, rule_.reconcile.status_path).string();
  return state == nullptr ||
                 std::ranges::contains(rule_.reconcile.confirmed, *state) ||
                 std::ranges::contains(rule_.reconcile.pending, *state)
             ? OperationStatus::kPending
             : OperationStatus::kUnknown;
}

// If the store is out of reach, the receipt still tells the truth, and
// reconciliation brings the store up to it.
Task<> Payment::Settle(const Execution& execution) {
  if (!stored_ || is_retry()) co_return;
  status_ = StatusAfter(execution);
  json::Value result;
  if (Ran(execution.status)) {
    const CaptureConfig& capture = parts_.config.capture;
    result = ResultToStore(
        capture, CaptureRuleFor(capture.rules, rule_.tool, true).ResultMode(),
        *stored_, execution.result);
  }
  // A provider may still be at work on it after a proxy has given up.
  const Instant quiet_from =
      parts_.runtime.clock.Now() +
      (status_ == OperationStatus::kUnknown ? timeout_ : Duration(0));
  const Status recorded = co_await RecordFirstOutcome(
      *parts_.operations, *stored_, status_, std::move(result), quiet_from);
  LOG_IF(ERROR, !recorded) << AboutReceipt(decision_.receipt_id)
                           << "its operation is left for reconciliation: "
                           << Printable(recorded.error().message);
}

std::optional<json::Value> Payment::Evidence() const {
  if (!stored_) return std::nullopt;
  return OperationEvidence(*stored_, status_);
}

std::string Payment::RetryReason() const {
  return Format(
      "existing operation: not forwarded again; the stored outcome is {}",
      NameOf(status_));
}

bool Payment::is_settled() const {
  return stored_ && IsFinal(status_) && !stored_->settled_by.empty();
}

json::Object Payment::StoredOutcome() const {
  const Operation& operation = stored_.value();
  const bool settled = is_settled();
  const json::Value& stored = (settled ? operation.evidence["settlement"]
                                       : operation.evidence)["result"];
  const bool failed = status_ == OperationStatus::kFailed;
  if (auto result =
          ReadStoredResult(parts_.config.capture, operation, stored)) {
    if (failed) result->object()->Set("isError", true);
    return result->members();
  }
  return mcp::TextResult(
             failed && !settled ? "Operation failed and the call was not sent; "
                                  "to try again, use a new operation id."
             : failed ? "Operation outcome is failed; to try again, use a new "
                        "operation id."
                      : Format("Operation outcome is {}; do not repeat it "
                               "under a new operation id.",
                               NameOf(status_)))
      .Set("isError", true);
}

Task<> Payment::Complete(CallAnswer& answer) const {
  if (!stored_) co_return;
  answer.meta.Set(mcp::kOperationKey, Evidence().value());
  if (!is_retry()) co_return;
  answer.earlier_result = StoredOutcome();
  answer.meta
      .Set(mcp::kReceiptKey,
           is_settled() ? stored_->settled_by : stored_->original_receipt_id)
      .Set(mcp::kRetryReceiptKey, answer.receipt_id);
  if (!stored_->evidence.Has("authorization")) co_return;
  const auto original = co_await parts_.evidence->Read(
      stored_->original_receipt_id, BundleKind::kReceipt);
  if (!original) {
    answer.meta.Set(mcp::kAuthorizationKey, stored_->evidence["authorization"]);
  }
}

}  // namespace custody
