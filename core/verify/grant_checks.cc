#include <utility>

#include "core/base/instant.h"
#include "core/grant/grant.h"
#include "core/json/parse.h"
#include "core/verify/checks.h"

namespace custody::checks {
namespace {

bool NamesParent(const Result<Envelope>& envelope) {
  return envelope &&
         json::Parse(envelope->payload).value_or(nullptr).Has("parent");
}

void CheckCallAgainstGrant(const Case& receipt, const VerifiedGrant& verified) {
  const Grant& grant = verified.grant();
  const json::Value& principal = receipt.predicate["principal"];
  receipt.report.Add(
      "delegation binds principal and agent",
      principal["id"].text() == grant.principal &&
          principal["provenance"].text() == "attested" &&
          principal["keyid"].text() == verified.principal_keyid() &&
          receipt.predicate["agent"]["id"].text() == grant.agent);

  // A refusal is honest even if the grant was its cause. A call that ended in
  // an error did go out, so it is held to the grant.
  const bool refused = !WasForwarded(receipt.parts.status);
  const std::string_view tool = receipt.predicate["tool"]["name"].text();
  const auto time = ParseInstant(receipt.predicate["timestamp"].text());
  receipt.report.Add("delegation valid at receipt time",
                     refused || receipt.predicate.Has("reconciliation") ||
                         (time && grant.IsValidAt(*time)),
                     Format("{} to {}", FormatInstant(grant.issued_at),
                            FormatInstant(grant.expires_at)));
  receipt.report.Add(
      "executed tool within delegated scope",
      refused || grant.Covers(tool) ||
          (tool == kMaskedToolName && !Ran(receipt.parts.status)),
      refused ? "not forwarded" : "");
}

}  // namespace

void CheckGrant(const Case& receipt) {
  if (!receipt.predicate.Has("delegation")) {
    receipt.report.Add(
        "principal is claimed, not attested",
        receipt.predicate["principal"]["provenance"].text() == "claimed");
    return;
  }
  const auto envelope =
      Envelope::FromJson(receipt.predicate["delegation"]["envelope"]);
  const auto verified = envelope.and_then([&](const Envelope& decoded) {
    return VerifiedGrant::Verify(decoded, receipt.trust.principals,
                                 &receipt.cache);
  });
  receipt.report.Add(
      "delegation signature (principal key)", verified,
      verified ? Format("signed by {}", ShortId(verified->principal_keyid()))
               : "");
  if (verified ? verified->grant().parent.has_value() : NamesParent(envelope)) {
    receipt.report.Add("delegation chain to the principal", verified);
  }
  if (verified) CheckCallAgainstGrant(receipt, *verified);
}

}  // namespace custody::checks
