#include <algorithm>
#include <initializer_list>

#include "core/base/instant.h"
#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/receipt/statement.h"
#include "core/verify/checks.h"

namespace custody::checks {
namespace {

bool IsOneOf(const json::Value& value,
             std::initializer_list<std::string_view> names) {
  return std::ranges::contains(names, value.text());
}

bool IsOpen(const json::Value& operation) {
  return IsOneOf(operation["status"], {"submitted", "pending", "unknown"});
}

bool LinksOriginal(const json::Value& before, const json::Value& after) {
  const auto started = ParseInstant(before["timestamp"].text());
  const auto settled = ParseInstant(after["timestamp"].text());
  const json::Value& original_id = after["operation"]["originalReceiptId"];
  // A refused call is held to no bar, so it cannot be the one that was paid.
  const auto status =
      ParseExecutionStatus(before["execution"]["status"].text());
  return (!status || WasForwarded(*status)) &&
         IsValidOperation(before["operation"]) && IsOpen(before["operation"]) &&
         OperationsAgree(before["operation"], after["operation"]) &&
         json::Same(original_id, before["receiptId"]) &&
         !json::Same(original_id, after["receiptId"]) &&
         SameMembers(before, after,
                     {"principal", "agent", "tool", "delegation"}) &&
         SameMembers(before["issuer"], after["issuer"], {"keyid"}) && started &&
         settled && *started <= *settled;
}

const json::Value* FirstText(const json::Value& result) {
  for (const json::Value& item : result["content"].items()) {
    if (item["type"].text() == "text") return &item["text"];
  }
  return nullptr;
}

Status CheckProviderRecord(const Case& receipt) {
  const json::Value& result =
      receipt.restored.predicate()["execution"]["result"];
  const json::Value& lookup = receipt.predicate["reconciliation"]["lookup"];
  const json::Value& operation = receipt.predicate["operation"];
  const json::Value* text = FirstText(result);
  if (text == nullptr || result["isError"].boolean() == true) {
    return Fail("the lookup gave no record");
  }
  ASSIGN_OR_RETURN(const json::Value record, json::Parse(text->text()));
  const auto states =
      lookup[operation["status"].text()].strings().value_or(Path());
  if (!std::ranges::contains(states,
                             At(record, lookup["statusPath"].text()).text())) {
    return Fail("the provider's status does not mean {}",
                operation["status"].text());
  }
  if (!json::Same(At(record, lookup["identityPath"].text()),
                  operation["idempotencyKey"])) {
    return Fail("the provider's record is of another operation");
  }
  return {};
}

// Adds the checks of the embedded original, and returns its predicate if a
// trusted issuer signed it.
json::Value CheckOriginal(const Case& receipt, const json::Value& bundle) {
  auto opened = OpenStatement(bundle["envelope"], receipt.trust.issuers);
  json::Value predicate =
      opened ? opened->statement.Take("predicate") : nullptr;
  bool verifies =
      predicate.object() != nullptr && !predicate.Has("reconciliation");
  if (verifies) {
    Report nested =
        opened->statement["predicateType"].text() == kReceiptType
            ? CheckReceipt(receipt.trust, receipt.cache, bundle, nullptr)
            : CheckOriginalAuthorization(receipt.trust, receipt.cache, bundle);
    verifies = nested.ok();
    for (Check& check : nested.checks) {
      check.name.insert(0, "reconciliation original ");
      receipt.report.checks.push_back(std::move(check));
    }
  }
  receipt.report.Add("reconciliation original evidence verifies", verifies);
  return predicate;
}

}  // namespace

bool OperationsAgree(const json::Value& a, const json::Value& b) {
  return SameMembers(a, b,
                     {"idempotencyKey", "lookupDigest", "originalReceiptId",
                      "budget"}) &&
         (!a.Has("id") || !b.Has("id") || SameMembers(a, b, {"id"}));
}

void CheckOperation(const Case& receipt) {
  const json::Value& predicate = receipt.predicate;
  if (!predicate.Has("operation")) return;
  Report& report = receipt.report;
  report.Add("operation observed by gateway",
             predicate["issuer"]["kind"].text() == "gateway");
  if (predicate.Has("reconciliation")) return;
  const json::Value& operation = predicate["operation"];
  const bool first_attempt =
      json::Same(operation["originalReceiptId"], predicate["receiptId"]);
  const bool refused = !WasForwarded(receipt.parts.status);
  report.Add(
      "operation names this original receipt",
      first_attempt || receipt.parts.status == ExecutionStatus::kWithheld);
  report.Add("operation awaits provider reconciliation",
             !first_attempt || IsOpen(operation) ||
                 (refused && operation["status"].text() == "failed"));
  report.Add("operation carries committed authorization",
             refused || predicate.Has("authorization"));
}

void CheckReconciliation(const Case& receipt) {
  const json::Value& predicate = receipt.predicate;
  if (!predicate.Has("reconciliation")) return;
  Report& report = receipt.report;
  const json::Value& bundle = predicate["reconciliation"]["original"];
  const json::Value& lookup = predicate["reconciliation"]["lookup"];
  const json::Value original = CheckOriginal(receipt, bundle);
  report.Add("reconciliation links the original operation",
             LinksOriginal(original, predicate));
  report.Add("reconciliation lookup matches authorization",
             Digest(lookup) == original["operation"]["lookupDigest"].text());
  receipt.CheckRegion(
      "reconciliation lookup args match request", {"request", "args"}, [&] {
        return Require(
            json::Same(receipt.restored.predicate()["request"]["args"],
                       lookup["args"]),
            "the arguments differ");
      });
  const auto earlier = VerifyHead(receipt, bundle);
  const auto later = VerifyHead(receipt, receipt.bundle);
  report.Add("reconciliation logged after original",
             Precedes(bundle, receipt.bundle) && earlier && later &&
                 earlier->head.log_id == later->head.log_id);
  report.Add(
      "reconciliation records a terminal provider outcome",
      IsOneOf(predicate["operation"]["status"], {"confirmed", "failed"}) &&
          receipt.parts.status == ExecutionStatus::kExecuted &&
          predicate["execution"]["provenance"].text() == "observed");

  constexpr std::string_view kStatus = "reconciliation provider status";
  // What is visible is judged, whatever else of the result is withheld.
  if (FirstText(receipt.restored.predicate()["execution"]["result"]) !=
      nullptr) {
    report.Add(
        kStatus,
        receipt.restored.RegionAt({"execution", "result"}).sound.and_then([&] {
          return CheckProviderRecord(receipt);
        }));
  } else {
    receipt.CheckRegion(kStatus, {"execution", "result"},
                        [&] { return CheckProviderRecord(receipt); });
  }
}

}  // namespace custody::checks
