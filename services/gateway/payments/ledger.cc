#include "services/gateway/payments/ledger.h"

#include <utility>

#include "core/json/write.h"

namespace custody {
namespace {

Path ResultPlace() { return {"operation", "result"}; }

}  // namespace

Task<Result<bool>> Amend(Operations& store, Operation& operation,
                         std::function<bool(Operation&)> change) {
  while (true) {
    Operation changed = operation;
    if (IsFinal(operation.status) || !change(changed)) co_return false;
    const Status stored = co_await store.Update(changed);
    if (stored) {
      operation = std::move(changed);
      ++operation.revision;
      co_return true;
    }
    if (!FailedWith(stored, ErrorCode::kFailedPrecondition)) {
      co_return std::unexpected(stored.error());
    }
    CO_ASSIGN_OR_RETURN(operation, co_await store.Get(operation.id));
  }
}

Task<Status> RecordFirstOutcome(Operations& store, Operation& operation,
                                OperationStatus status,
                                json::Value stored_result,
                                std::optional<Instant> in_flight_until) {
  CO_RETURN_IF_ERROR(co_await Amend(store, operation, [&](Operation& next) {
    if (next.status != OperationStatus::kSubmitted ||
        !next.settled_by.empty()) {
      return false;
    }
    next.status = status;
    if (next.in_flight_until && in_flight_until) {
      next.in_flight_until = in_flight_until;
    }
    if (!stored_result.is_null()) {
      next.evidence.object()->Set("result", stored_result);
    }
    return true;
  }));
  co_return Status();
}

Task<Result<OperationStatus>> SettleInterrupted(Operations& store,
                                                std::string id,
                                                bool may_have_gone_out) {
  CO_ASSIGN_OR_RETURN(Operation operation, co_await store.Get(std::move(id)));
  const bool released = operation.status == OperationStatus::kFailed &&
                        operation.settled_by.empty();
  const OperationStatus status =
      may_have_gone_out && operation.in_flight_until && !released
          ? OperationStatus::kUnknown
          : OperationStatus::kFailed;
  CO_RETURN_IF_ERROR(co_await RecordFirstOutcome(store, operation, status));
  co_return status;
}

json::Value OperationEvidence(const Operation& operation,
                              OperationStatus status) {
  return json::Object()
      .Set("id", operation.id)
      .Set("idempotencyKey", operation.idempotency_key)
      .Set("status", NameOf(status))
      .Set("originalReceiptId", operation.original_receipt_id)
      .Set("budget", json::Object()
                         .Set("id", operation.budget)
                         .Set("currency", operation.currency)
                         .Set("period", operation.Period()))
      .Set("lookupDigest", Digest(operation.lookup))
      .Set("provenance", "observed");
}

Result<std::string> ProviderDigest(const ToolCatalog& catalog,
                                   std::string_view tool,
                                   std::string_view lookup_tool) {
  json::Array addresses;
  for (const std::string_view name : {tool, lookup_tool}) {
    const auto offered = catalog.Find(name);
    if (offered == nullptr) {
      return Fail("no upstream offers tool {}", json::Quote(name));
    }
    addresses.push_back(offered->owner.Address());
  }
  return Digest(std::move(addresses));
}

json::Value ResultToStore(const CaptureConfig& capture, CaptureMode mode,
                          const Operation& operation,
                          const json::Value& result) {
  // Encrypted or not, it must fit an RPC beside the other evidence.
  constexpr size_t kMaxBytes = size_t{8} << 20;
  if (json::Compact(result).size() > kMaxBytes) return nullptr;
  if (mode == CaptureMode::kClear) return json::Object().Set("clear", result);
  if (mode == CaptureMode::kDigest || !capture.key) return nullptr;
  return capture.key->Encrypt(result, RandomBytes(kSaltSize),
                              RandomBytes(kIvSize),
                              operation.original_receipt_id, ResultPlace());
}

std::optional<json::Value> ReadStoredResult(const CaptureConfig& capture,
                                            const Operation& operation,
                                            const json::Value& stored) {
  if (stored["clear"].object() != nullptr) return stored["clear"];
  if (!capture.key) return std::nullopt;
  auto opened = capture.key->Decrypt(stored, operation.original_receipt_id,
                                     ResultPlace());
  if (!opened) return std::nullopt;
  return std::move(opened->value);
}

}  // namespace custody
