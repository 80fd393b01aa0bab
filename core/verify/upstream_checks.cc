#include <openssl/digest.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <ranges>

#include "core/base/digits.h"
#include "core/base/instant.h"
#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/verify/checks.h"

namespace custody::checks {
namespace {

constexpr std::string_view kUpstreamPayloadType =
    "application/vnd.agent-custody.upstream+json";
constexpr std::string_view kStripe = "stripe-webhook";
constexpr std::string_view kDeliveryParts[] = {"rawBody", "signature", "bind"};

bool IsDelivery(const json::Value& evidence) {
  const std::string_view provider = evidence["provider"].text();
  return (provider == kStripe || provider == "github-delivery") &&
         std::ranges::all_of(kDeliveryParts, [&](std::string_view part) {
           return evidence[part].string() != nullptr ||
                  IsCommitment(evidence[part]);
         });
}

std::string Mac(std::string_view secret, std::string_view message) {
  Hash mac;
  HMAC(EVP_sha256(), secret.data(), secret.size(), Bytes(message),
       message.size(), mac.bytes.data(), nullptr);
  return mac.Hex();
}

Status CheckStripeSignature(const json::Value& delivery,
                            std::string_view secret,
                            std::optional<Instant> arrived) {
  std::string_view time;
  std::vector<std::string_view>
      macs;  // Several while a secret is being rotated.
  for (const auto piece :
       std::views::split(delivery["signature"].text(), ',')) {
    const std::string_view item(piece);
    if (item.starts_with("t=")) time = item.substr(2);
    if (item.starts_with("v1=")) macs.push_back(item.substr(3));
  }
  if (!std::ranges::contains(
          macs,
          Mac(secret, Format("{}.{}", time, delivery["rawBody"].text())))) {
    return Fail("the Stripe signature does not match");
  }
  const auto seconds = ParseDigits<uint32_t>(time);
  if (!seconds || !arrived ||
      std::chrono::abs(Instant(std::chrono::seconds(*seconds)) - *arrived) >
          std::chrono::minutes(5)) {
    return Fail("Stripe signed it more than five minutes from the call");
  }
  return {};
}

// The delivery must mention something that the result does too.
Status CheckBinding(const json::Value& delivery, const json::Value& result) {
  ASSIGN_OR_RETURN(const json::Value body,
                   json::Parse(delivery["rawBody"].text()));
  const json::Value* bound = &body;
  for (const auto piece : std::views::split(delivery["bind"].text(), '.')) {
    const std::string_view key(piece);
    const auto index = ParseDigits<size_t>(key);
    bound = index && *index < bound->items().size() ? &bound->items()[*index]
                                                    : &(*bound)[key];
  }
  std::string text = json::Compact(*bound);
  if (bound->string() != nullptr) text = text.substr(1, text.size() - 2);
  json::Object shown;
  for (const std::string_view member :
       {"content", "isError", "structuredContent"}) {
    if (result.Has(member)) shown.Set(member, result[member]);
  }
  if (bound->is_null() || text.empty() ||
      !json::Compact(std::move(shown)).contains(text)) {
    return Fail("the value that the delivery binds is not in the result");
  }
  return {};
}

Status CheckDelivery(const Case& receipt, const json::Value& execution) {
  const json::Value& delivery = execution["upstream"];
  const bool stripe = delivery["provider"].text() == kStripe;
  const auto& secret =
      stripe ? receipt.trust.stripe_secret : receipt.trust.github_secret;
  if (!secret) {
    return Fail("no secret was given for {}", delivery["provider"].text());
  }
  if (stripe) {
    RETURN_IF_ERROR(CheckStripeSignature(
        delivery, *secret,
        ParseInstant(receipt.predicate["timestamp"].text())));
  } else if (delivery["signature"].text() !=
             "sha256=" + Mac(*secret, delivery["rawBody"].text())) {
    return Fail("the GitHub signature does not match");
  }
  return CheckBinding(delivery, execution["result"]);
}

Status CheckAttestation(const Case& receipt, const json::Value& execution) {
  ASSIGN_OR_RETURN(const Envelope envelope,
                   Envelope::FromJson(execution["upstream"]["envelope"]));
  RETURN_IF_ERROR(FirstSigner(envelope, receipt.trust.upstreams));
  ASSIGN_OR_RETURN(const json::Value claim, json::Parse(envelope.payload));
  const json::Value& result = execution["result"];
  json::Object content =
      json::Object().Set("isError", result["isError"].boolean() == true);
  if (result.Has("content")) content.Set("content", result["content"]);
  if (envelope.payload_type != kUpstreamPayloadType ||
      claim["receiptId"].text() != receipt.predicate["receiptId"].text() ||
      claim["tool"].text() != receipt.predicate["tool"]["name"].text() ||
      claim["contentDigest"].text() != Digest(std::move(content))) {
    return Fail("the upstream signed something other than this result");
  }
  return {};
}

// No signature covers `_meta`, so that alone may stay withheld.
bool ResultIsVisible(const Restoration& restored) {
  const Region result = restored.RegionAt({"execution", "result"});
  return result.sound &&
         result.missing ==
             restored.RegionAt({"execution", "result", "_meta"}).missing &&
         !restored.predicate()["execution"]["result"].is_null();
}

// Returns whether the upstream is proven to have vouched for the result.
bool CheckEvidence(const Case& receipt) {
  const json::Value& execution = receipt.restored.predicate()["execution"];
  const Trust& trust = receipt.trust;
  if (!execution.Has("upstream")) return false;
  const bool delivery = IsDelivery(execution["upstream"]);
  if (delivery ? !trust.stripe_secret && !trust.github_secret
               : trust.upstreams.keys().empty()) {
    receipt.report.notes.push_back(
        Format("not checked: the upstream's signature; give {}",
               delivery ? "--stripe-secret-env or --github-secret-env"
                        : "--upstream-key"));
    return false;
  }
  const bool part_missing =
      delivery &&
      std::ranges::any_of(kDeliveryParts, [&](std::string_view part) {
        return receipt.restored
                   .RegionAt({"execution", "upstream", std::string(part)})
                   .missing > 0;
      });
  if (part_missing || !ResultIsVisible(receipt.restored)) {
    receipt.report.AddCommitted(
        "upstream signature not checked",
        receipt.restored.RegionAt({"execution"}).missing);
    return false;
  }
  return delivery ? receipt.report.Add(kProviderSecretCheck,
                                       CheckDelivery(receipt, execution))
                  : receipt.report.Add(kUpstreamKeyCheck,
                                       CheckAttestation(receipt, execution));
}

}  // namespace

void CheckUpstream(const Case& receipt) {
  if (!Ran(receipt.parts.status)) return;
  const bool vouched = CheckEvidence(receipt);
  if (receipt.trust.bar.upstream_signature) {
    receipt.report.Add("upstream vouches for the result", vouched);
  }
}

}  // namespace custody::checks
