// A grant lets an agent use some tools on a principal's behalf, for a time. An
// agent whose key the grant names may pass on a narrower one, making a chain.

#ifndef CORE_GRANT_GRANT_H_
#define CORE_GRANT_GRANT_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/instant.h"
#include "core/base/result.h"
#include "core/crypto/hash.h"
#include "core/crypto/public_key.h"
#include "core/dsse/envelope.h"

namespace custody {

inline constexpr std::string_view kGrantPayloadType =
    "application/vnd.agent-custody.delegation+json";
inline constexpr size_t kMaxChainLength = 4;

// What one grant says. Holding one proves nothing.
struct Grant {
  std::string principal;
  std::string agent;
  std::vector<std::string> scopes;  // Exact tool names.
  Instant issued_at;
  Instant expires_at;
  std::optional<PublicKey> agent_key;
  std::optional<Envelope> parent;

  static Result<Grant> FromEnvelope(const Envelope& envelope);

  // Signs the grant. With a parent, `signer` must be the key that the parent
  // names, and the result must be a chain that VerifiedGrant would accept from
  // a trusted principal.
  Result<Envelope> SignWith(const Signer& signer) const;

  bool Covers(std::string_view tool) const;
  // Both ends of the window are inside it.
  bool IsValidAt(Instant instant) const;
};

// What a revocation list calls this grant.
Hash GrantDigest(const Envelope& envelope);

// A trusted principal signed the root of this chain, and every link narrows the
// one before. It may have expired or been revoked.
class VerifiedGrant {
 public:
  static Result<VerifiedGrant> Verify(Envelope envelope,
                                      const PrincipalKeys& principals,
                                      SignatureCache* cache = nullptr);

  // The last link, which names the acting agent.
  const Grant& grant() const { return grant_; }
  // Its envelope, with no signature but the one that was checked.
  const Envelope& envelope() const { return envelope_; }
  const std::string& principal_keyid() const { return principal_keyid_; }
  // The digest of every link, last first.
  const std::vector<Hash>& digests() const { return digests_; }
  // The id of the key that signed each.
  const std::vector<std::string>& signers() const { return signers_; }

 private:
  VerifiedGrant() = default;

  Grant grant_;
  Envelope envelope_;
  std::string principal_keyid_;
  std::vector<Hash> digests_;
  std::vector<std::string> signers_;
};

}  // namespace custody

#endif  // CORE_GRANT_GRANT_H_
