#include "services/approvals/operations/operations.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "core/json/parse.h"

namespace custody {
namespace {

constexpr std::array<std::string_view, 5> kStatusNames = {
    "submitted", "pending", "unknown", "confirmed", "failed"};

struct TextField {
  std::string_view name;
  std::string Operation::* member;
};

constexpr TextField kCallFields[] = {{"id", &Operation::id},
                                     {"principal", &Operation::principal},
                                     {"agent", &Operation::agent},
                                     {"tool", &Operation::tool},
                                     {"argsDigest", &Operation::args_digest}};

constexpr TextField kOtherFields[] = {
    {"budget", &Operation::budget},
    {"currency", &Operation::currency},
    {"idempotencyKey", &Operation::idempotency_key},
    {"originalReceiptId", &Operation::original_receipt_id},
    {"issuerKeyid", &Operation::issuer_keyid},
    {"providerDigest", &Operation::provider_digest},
    {"settledBy", &Operation::settled_by},
    {"closeReason", &Operation::close_reason}};

}  // namespace

std::string_view NameOf(OperationStatus status) {
  return kStatusNames[std::to_underlying(status)];
}

std::optional<OperationStatus> ParseOperationStatus(std::string_view name) {
  const auto* found = std::ranges::find(kStatusNames, name);
  if (found == kStatusNames.end()) return std::nullopt;
  return static_cast<OperationStatus>(found - kStatusNames.begin());
}

std::string Operation::Period() const {
  return FormatInstant(created_at).substr(0, 10);
}

json::Value Operation::Record() const {
  json::Object record;
  for (const auto& [name, member] : kCallFields) {
    record.Set(name, this->*member);
  }
  record.Set("status", NameOf(status))
      .Set("amount", amount)
      .Set("period", Period())
      .Set("createdAt", FormatInstant(created_at));
  for (const auto& [name, member] : kOtherFields) {
    if (!(this->*member).empty()) record.Set(name, this->*member);
  }
  if (in_flight_until) {
    record.Set("inFlightUntil", FormatInstant(*in_flight_until));
  }
  return std::move(record).Set("lookup", lookup).Set("revision", revision);
}

Result<Operation> Operation::FromRecord(std::string_view record,
                                        std::string_view evidence) {
  ASSIGN_OR_RETURN(json::Value fields,
                   InContext("an operation", json::Parse(record)));
  const auto status = ParseOperationStatus(fields["status"].text());
  if (!status) return Fail("an operation has no known status");
  Operation operation{
      .amount = fields["amount"].safe_integer().value_or(0),
      .lookup = fields.Take("lookup"),
      .created_at =
          ParseInstant(fields["createdAt"].text()).value_or(Instant()),
      .revision = fields["revision"].safe_integer().value_or(0),
      .status = *status,
      .in_flight_until = ParseInstant(fields["inFlightUntil"].text())};
  for (const auto& [name, member] : kCallFields) {
    operation.*member = fields[name].text();
  }
  for (const auto& [name, member] : kOtherFields) {
    operation.*member = fields[name].text();
  }
  if (evidence.empty()) return operation;
  ASSIGN_OR_RETURN(operation.evidence,
                   InContext("an operation's evidence", json::Parse(evidence)));
  if (operation.evidence.object() == nullptr) {
    return Fail("an operation's evidence is no object");
  }
  return operation;
}

Status Operation::CheckSameCall(const Operation& other) const {
  for (const auto& [name, member] : kCallFields) {
    if (this->*member != other.*member) {
      return Fail("operation id is already bound to different {}", name);
    }
  }
  return {};
}

}  // namespace custody
