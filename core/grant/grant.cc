#include "core/grant/grant.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/dsse/payload.h"
#include "core/json/write.h"

namespace custody {
namespace {

struct Link {
  Envelope envelope;
  Grant grant;
};

Status CheckNarrows(const Grant& child, const Grant& parent) {
  if (child.principal != parent.principal) {
    return Fail("a sub-agent's grant must keep its delegator's principal");
  }
  const std::set<std::string_view> held(parent.scopes.begin(),
                                        parent.scopes.end());
  std::vector<std::string_view> lacking;
  for (const std::string& scope : child.scopes) {
    if (!held.contains(scope)) lacking.push_back(scope);
  }
  if (!lacking.empty()) {
    return Fail("a sub-agent cannot be given scopes its delegator lacks: {}",
                Join(lacking, ", "));
  }
  if (!parent.IsValidAt(child.issued_at) ||
      !parent.IsValidAt(child.expires_at)) {
    return Fail("a sub-agent's window must lie inside its delegator's");
  }
  return {};
}

// Checks the link's signature against `keys`, and drops its other signatures.
Result<std::string> KeepSigner(Envelope& envelope, const KeySet& keys,
                               SignatureCache* cache) {
  ASSIGN_OR_RETURN(std::string keyid, FirstSigner(envelope, keys, cache));
  envelope.signatures = {
      *std::ranges::find(envelope.signatures, keyid, &Signature::keyid)};
  return keyid;
}

Status CheckLink(Link& child, const Grant& parent, SignatureCache* cache) {
  if (!parent.agent_key) {
    return Fail("the parent grant names no agent key, so {} cannot delegate",
                parent.agent);
  }
  KeySet delegator;
  delegator.Add(*parent.agent_key);
  if (!KeepSigner(child.envelope, delegator, cache)) {
    return Fail("this key is not the one the parent grant names for {}",
                parent.agent);
  }
  return CheckNarrows(child.grant, parent);
}

// Returns the chain, last link first, having checked all but the root's
// signature.
Result<std::vector<Link>> ReadChain(Envelope last, SignatureCache* cache) {
  std::vector<Link> chain;
  for (std::optional<Envelope> next = std::move(last); next;) {
    if (chain.size() == kMaxChainLength) {
      return Fail("a chain may hold at most {} grants", kMaxChainLength);
    }
    ASSIGN_OR_RETURN(Grant grant, Grant::FromEnvelope(*next));
    if (!chain.empty()) RETURN_IF_ERROR(CheckLink(chain.back(), grant, cache));
    chain.emplace_back(*std::move(next), std::move(grant));
    next = chain.back().grant.parent;
  }
  return chain;
}

}  // namespace

Result<Grant> Grant::FromEnvelope(const Envelope& envelope) {
  if (envelope.payload_type != kGrantPayloadType) {
    return Fail("the envelope is not a grant");
  }
  ASSIGN_OR_RETURN(const json::Value payload,
                   ParsePayload(envelope.payload,
                                {"principal", "agent", "scopes", "issuedAt",
                                 "expiresAt", "agentKey", "parent"}));
  Grant grant;
  ASSIGN_OR_RETURN(grant.principal, ReadName(payload, "principal"));
  ASSIGN_OR_RETURN(grant.agent, ReadName(payload, "agent"));
  ASSIGN_OR_RETURN(grant.issued_at, ReadInstant(payload, "issuedAt"));
  ASSIGN_OR_RETURN(grant.expires_at, ReadInstant(payload, "expiresAt"));
  grant.scopes = payload["scopes"].strings().value_or(grant.scopes);
  if (grant.scopes.empty() || grant.Covers("")) {
    return Fail("scopes must list one or more tool names");
  }
  if (payload.Has("agentKey")) {
    ASSIGN_OR_RETURN(
        grant.agent_key,
        InContext("agentKey", PublicKey::FromPem(payload["agentKey"].text())));
  }
  if (payload.Has("parent")) {
    ASSIGN_OR_RETURN(
        grant.parent,
        InContext("parent", Envelope::FromJson(payload["parent"])));
  }
  return grant;
}

Result<Envelope> Grant::SignWith(const Signer& signer) const {
  json::Object payload = json::Object()
                             .Set("version", kPayloadVersion)
                             .Set("principal", principal)
                             .Set("agent", agent)
                             .Set("scopes", scopes)
                             .Set("issuedAt", FormatInstant(issued_at))
                             .Set("expiresAt", FormatInstant(expires_at));
  if (agent_key) payload.Set("agentKey", agent_key->ToPem());
  if (parent) payload.Set("parent", parent->ToJson());
  Envelope envelope =
      Sign(kGrantPayloadType, json::Canonical(std::move(payload)), signer);
  RETURN_IF_ERROR(ReadChain(envelope, nullptr));
  return envelope;
}

bool Grant::Covers(std::string_view tool) const {
  return std::ranges::contains(scopes, tool);
}

bool Grant::IsValidAt(Instant instant) const {
  return issued_at <= instant && instant <= expires_at;
}

Hash GrantDigest(const Envelope& envelope) {
  return Sha256({envelope.payload});
}

Result<VerifiedGrant> VerifiedGrant::Verify(Envelope envelope,
                                            const PrincipalKeys& principals,
                                            SignatureCache* cache) {
  ASSIGN_OR_RETURN(std::vector<Link> chain,
                   ReadChain(std::move(envelope), cache));
  VerifiedGrant verified;
  ASSIGN_OR_RETURN(verified.principal_keyid_,
                   KeepSigner(chain.back().envelope, principals, cache));
  for (const Link& link : chain) {
    verified.digests_.push_back(GrantDigest(link.envelope));
    verified.signers_.push_back(link.envelope.signatures.front().keyid);
  }
  verified.grant_ = std::move(chain.front().grant);
  verified.envelope_ = std::move(chain.front().envelope);
  return verified;
}

}  // namespace custody
