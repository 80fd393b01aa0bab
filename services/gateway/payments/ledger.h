// What a payment's first attempt, its recovery and its reconciliation all do
// with the stored operation.

#ifndef SERVICES_GATEWAY_PAYMENTS_LEDGER_H_
#define SERVICES_GATEWAY_PAYMENTS_LEDGER_H_

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "services/approvals/operations/operations.h"
#include "services/gateway/parts.h"

namespace custody {

// Applies `change` and stores the result, starting again from the stored
// operation if that has moved on. `change` returns false to leave it as it is,
// and is not called on one that is final. Returns whether it was changed;
// either way `operation` is then as stored.
Task<Result<bool>> Amend(Operations& store, Operation& operation,
                         std::function<bool(Operation&)> change);

// Moves an operation on from `submitted`, unless something else has.
Task<Status> RecordFirstOutcome(Operations& store, Operation& operation,
                                OperationStatus status,
                                json::Value stored_result = {},
                                std::optional<Instant> in_flight_until = {});

// Settles the operation of a call whose gateway stopped, and returns the status
// for its receipt: kFailed exactly if the call cannot have gone out.
Task<Result<OperationStatus>> SettleInterrupted(Operations& store,
                                                std::string id,
                                                bool may_have_gone_out);

// A receipt's `operation` member.
json::Value OperationEvidence(const Operation& operation,
                              OperationStatus status);

// Says who serves both tools now. Fails if one is not offered.
Result<std::string> ProviderDigest(const ToolCatalog& catalog,
                                   std::string_view tool,
                                   std::string_view lookup_tool);

// A result as the store may keep it: in clear, encrypted, or not at all.
json::Value ResultToStore(const CaptureConfig& capture, CaptureMode mode,
                          const Operation& operation,
                          const json::Value& result);
std::optional<json::Value> ReadStoredResult(const CaptureConfig& capture,
                                            const Operation& operation,
                                            const json::Value& stored);

}  // namespace custody

#endif  // SERVICES_GATEWAY_PAYMENTS_LEDGER_H_
