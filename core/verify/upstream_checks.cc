#include <algorithm>
#include <ranges>

#include "core/base/digits.h"
#include "core/base/instant.h"
#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/receipt/attestation.h"
#include "core/verify/binding.h"
#include "core/verify/checks.h"

namespace custody::checks {
namespace {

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
  return HmacSha256(secret, message).Hex();
}

Status CheckStripeSignature(const json::Value& delivery,
                            std::string_view secret,
                            std::optional<Instant> arrived) {
  std::string_view time;
  // Several while a secret is being rotated.
  std::vector<std::string_view> macs;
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
  return CheckDeliveryBinding(delivery, execution["result"],
                              receipt.trust.bar.whole_binding);
}

// Null unless the tool has keys of its own.
const UpstreamKeys* OwnKeys(const Case& receipt) {
  const auto found =
      receipt.trust.tool_keys.find(receipt.predicate["tool"]["name"].text());
  return found == receipt.trust.tool_keys.end() ? nullptr : &found->second;
}

const UpstreamKeys& KeysFor(const Case& receipt) {
  const UpstreamKeys* own = OwnKeys(receipt);
  return own != nullptr ? *own : receipt.trust.upstreams;
}

Status CheckAttestation(const Case& receipt, const json::Value& execution) {
  ASSIGN_OR_RETURN(const Envelope envelope,
                   Envelope::FromJson(execution["upstream"]["envelope"]));
  RETURN_IF_ERROR(FirstSigner(envelope, KeysFor(receipt)));
  ASSIGN_OR_RETURN(const json::Value claim, json::Parse(envelope.payload));
  const json::Value& result = execution["result"];
  if (envelope.payload_type != kUpstreamPayloadType ||
      !SameMembers(claim, AttestedClaim(receipt.predicate, result),
                   {"receiptId", "tool", "contentDigest"})) {
    return Fail("the upstream signed something other than this result");
  }
  if (result.Has("structuredContent")) {
    receipt.report.notes.emplace_back(
        "not checked: structuredContent, which an upstream's signature does "
        "not cover");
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
  if (!execution.Has("upstream")) {
    if (!trust.upstreams.keys().empty() || trust.stripe_secret ||
        trust.github_secret) {
      receipt.report.notes.emplace_back(
          "not checked: the upstream's signature, as the receipt has none; "
          "demand one with --require-upstream");
    }
    return false;
  }
  const bool delivery = IsDelivery(execution["upstream"]);
  if (delivery ? !trust.stripe_secret && !trust.github_secret
               : KeysFor(receipt).keys().empty()) {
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
  constexpr std::string_view kName = "upstream vouches for the result";
  if (OwnKeys(receipt) != nullptr) {
    receipt.report.Add(
        kName,
        Require(
            vouched && !IsDelivery(receipt.predicate["execution"]["upstream"]),
            "none of this tool's keys is shown to have signed it"));
  } else if (receipt.trust.bar.upstream_signature) {
    receipt.report.Add(kName, vouched);
  }
}

}  // namespace custody::checks
