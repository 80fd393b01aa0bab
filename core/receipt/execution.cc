#include "core/receipt/execution.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/crypto/hash.h"

namespace custody {
namespace {

constexpr std::array<std::string_view, 5> kStatusNames = {
    "executed", "failed", "error", "denied", "withheld"};

// What an upstream offers as proof of its result, in the receipt's form.
std::optional<json::Value> UpstreamEvidence(const json::Value& result) {
  const json::Value& offer =
      result["_meta"]["agent-custody/upstream-signature"];
  const auto has_text = [&](std::string_view key) {
    return offer[key].string() != nullptr;
  };
  const std::string_view provider = offer["provider"].text();
  if ((provider == "stripe-webhook" || provider == "github-delivery") &&
      has_text("rawBody") && has_text("signature") && has_text("bind")) {
    json::Object delivery;
    for (const char* part :
         {"provider", "rawBody", "signature", "bind", "deliveryId"}) {
      if (offer.Has(part)) delivery.Set(part, offer[part]);
    }
    return delivery;
  }
  if (has_text("payload") && offer["signatures"].array() != nullptr) {
    return json::Object().Set("envelope", offer);
  }
  return std::nullopt;
}

}  // namespace

std::string_view NameOf(ExecutionStatus status) {
  return kStatusNames[std::to_underlying(status)];
}

std::optional<ExecutionStatus> ParseExecutionStatus(std::string_view name) {
  const auto* found = std::ranges::find(kStatusNames, name);
  if (found == kStatusNames.end()) return std::nullopt;
  return static_cast<ExecutionStatus>(found - kStatusNames.begin());
}

Execution Execution::Answered(json::Value result) {
  const bool failed = result["isError"].boolean() == true;
  return {
      .status = failed ? ExecutionStatus::kFailed : ExecutionStatus::kExecuted,
      .result = std::move(result)};
}

json::Value Execution::ToJson() const {
  json::Object member = json::Object()
                            .Set("status", NameOf(status))
                            .Set("provenance", "observed");
  if (Ran(status)) {
    member.Set("result", result).Set("resultDigest", Digest(result));
    if (auto evidence = UpstreamEvidence(result)) {
      member.Set("upstream", *std::move(evidence));
    }
  } else {
    member.Set(status == ExecutionStatus::kError ? "error" : "reason", reason);
  }
  return member;
}

}  // namespace custody
