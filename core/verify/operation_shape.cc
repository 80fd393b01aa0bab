#include <algorithm>
#include <initializer_list>

#include "core/base/instant.h"
#include "core/verify/checks.h"

namespace custody::checks {
namespace {

bool HasLength(std::string_view text, size_t max) {
  return !text.empty() && text.size() <= max;
}

bool IsDotPath(const json::Value& value) {
  const std::string path = Format(".{}.", value.text());
  return HasLength(value.text(), 512) && !path.contains("..");
}

bool IsStateList(const json::Value& list) {
  return !list.items().empty() &&
         std::ranges::all_of(list.items(), [](const json::Value& state) {
           return HasLength(state.text(), 128);
         });
}

}  // namespace

bool IsValidOperation(const json::Value& operation) {
  constexpr std::string_view kStatuses[] = {"submitted", "pending", "unknown",
                                            "confirmed", "failed"};
  const json::Value& budget = operation["budget"];
  const std::string_view currency = budget["currency"].text();
  return (!operation.Has("id") || IsUuid(operation["id"].text())) &&
         IsUuid(operation["originalReceiptId"].text()) &&
         Hash::FromHex(operation["idempotencyKey"].text()) &&
         Hash::FromHex(operation["lookupDigest"].text()) &&
         std::ranges::contains(kStatuses, operation["status"].text()) &&
         operation["provenance"].text() == "observed" &&
         HasLength(budget["id"].text(), 128) && currency.size() == 3 &&
         std::ranges::all_of(currency,
                             [](char c) { return c >= 'A' && c <= 'Z'; }) &&
         ParseInstant(Format("{}T00:00:00Z", budget["period"].text()));
}

bool IsValidLookup(const json::Value& lookup) {
  if (lookup["tool"].text().empty() || lookup["args"].object() == nullptr ||
      !IsDotPath(lookup["statusPath"]) || !IsDotPath(lookup["identityPath"]) ||
      !IsStateList(lookup["confirmed"]) || !IsStateList(lookup["failed"])) {
    return false;
  }
  std::vector<std::string> confirmed = lookup["confirmed"].strings().value();
  std::ranges::sort(confirmed);
  return std::ranges::none_of(
      lookup["failed"].items(), [&](const json::Value& state) {
        return std::ranges::binary_search(confirmed, state.text());
      });
}

}  // namespace custody::checks
