#ifndef SERVICES_GATEWAY_PAYMENTS_PAYMENT_H_
#define SERVICES_GATEWAY_PAYMENTS_PAYMENT_H_

#include <optional>
#include <string>

#include "core/receipt/predicate.h"
#include "services/gateway/call.h"
#include "services/gateway/parts.h"

namespace custody {

// The steps that a call takes because it moves money. Of all the calls with one
// operation id, only the one that reserves it can be forwarded.
class Payment {
 public:
  // All but `id` must outlive it.
  Payment(GatewayParts& parts, const PaymentRule& rule, const Grant& grant,
          const Decision& decision, std::string id);

  // Fails if the arguments could name a second amount or currency.
  Status RefuseCaseVariants() const;

  // After either of these, the call may turn out to be a retry.
  Task<> LookForEarlierAttempt();
  Task<Status> Reserve(const std::string& store_id);
  bool is_retry() const;
  bool has_failed() const { return status_ == OperationStatus::kFailed; }

  // Fails if the operation has been closed meanwhile.
  Task<Status> StoreAuthorization(const json::Value& bundle, Instant now,
                                  Duration timeout);
  // The call must not go out from then on.
  Instant send_by() const { return send_by_; }

  Idempotency idempotency() const;
  json::Value MetaForUpstream() const;

  // Stores what became of the call, or releases what it had reserved.
  Task<> Settle(const Execution& execution);

  // For the receipt. Nothing until an operation is reserved or found.
  std::optional<json::Value> Evidence() const;
  std::string RetryReason() const;

  // Adds the operation and, for a retry, puts the first outcome in its place.
  Task<> Complete(CallAnswer& answer) const;

 private:
  OperationStatus StatusAfter(const Execution& execution) const;
  // By a later receipt, of a reconciliation or a closure.
  bool is_settled() const;
  json::Object StoredOutcome() const;

  GatewayParts& parts_;
  const PaymentRule& rule_;
  const Decision& decision_;
  Operation wanted_;
  std::optional<Operation> stored_;
  OperationStatus status_ = OperationStatus::kSubmitted;
  Instant send_by_ = Instant::max();
  Duration timeout_{};
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_PAYMENTS_PAYMENT_H_
