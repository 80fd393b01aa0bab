#include "services/gateway/evidence/records.h"

#include "core/base/format.h"
#include "core/json/write.h"

namespace custody {
namespace {

std::string OrNull(const std::optional<std::string>& text) {
  return text ? json::Quote(*text) : "null";
}

std::optional<std::string> IfString(const json::Value& value) {
  return value.string() != nullptr ? std::optional(*value.string())
                                   : std::nullopt;
}

}  // namespace

std::optional<Intent> Intent::FromRecord(json::Value& record) {
  if (record["intent"].object() == nullptr) return std::nullopt;
  return Intent{.predicate = record.Take("intent"),
                .model = IfString(record["model"]),
                .approval_id = IfString(record["approvalId"]),
                .operation_id = IfString(record["operationId"]),
                .capture = ParseCaptureMode(record["capture"].text())
                               .value_or(CaptureMode::kClear),
                .salts = record["salts"].members(),
                .precommit = record["precommit"].boolean() == true};
}

std::string Intent::ToRecord() const {
  return Format(
      R"({{"intent":{},"model":{},"approvalId":{},"operationId":{},"capture":"{}","salts":{},"precommit":{}}})",
      json::Compact(predicate), OrNull(model), OrNull(approval_id),
      OrNull(operation_id), NameOf(capture), json::Compact(salts), precommit);
}

std::optional<SignedReceipt> SignedReceipt::FromRecord(json::Value& record) {
  if (record["receipt"].string() == nullptr) return std::nullopt;
  return SignedReceipt{.id = std::string(record["receipt"].text()),
                       .envelope = record.Take("envelope"),
                       .spent_leaf = IfString(record["spentLeaf"]),
                       .salts = record["salts"].members()};
}

std::string SignedReceipt::ToRecord() const {
  return Format(R"({{"receipt":{},"envelope":{},"spentLeaf":{},"salts":{}}})",
                json::Quote(id), json::Compact(envelope), OrNull(spent_leaf),
                json::Compact(salts));
}

}  // namespace custody
