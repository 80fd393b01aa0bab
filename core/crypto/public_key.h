#ifndef CORE_CRYPTO_PUBLIC_KEY_H_
#define CORE_CRYPTO_PUBLIC_KEY_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"

namespace custody {

inline constexpr size_t kSignatureSize = 64;

// An Ed25519 public key. Keys of small order, under which a signature would
// verify for any message, cannot be constructed.
class PublicKey {
 public:
  static Result<PublicKey> FromPem(std::string_view pem);
  static Result<PublicKey> FromRaw(std::string raw);

  // The hex SHA-256 of the key's SPKI encoding.
  const std::string& keyid() const { return keyid_; }
  std::string ToPem() const;
  const std::string& raw() const { return raw_; }
  bool Verify(std::string_view message, std::string_view signature) const;

 private:
  explicit PublicKey(std::string raw);

  std::string raw_;
  std::string keyid_;
};

// The part of a keyid or digest that reports show.
inline std::string_view ShortId(std::string_view hex) {
  return hex.substr(0, 12);
}

// Trusted keys. A key that is added twice counts once.
class KeySet {
 public:
  void Add(const PublicKey& key);
  const PublicKey* Find(std::string_view keyid) const;
  const std::vector<PublicKey>& keys() const { return keys_; }
  std::vector<std::string> keyids() const;

 private:
  std::vector<PublicKey> keys_;
};

// A type for each role, so that one role's keys cannot stand in for another's.
class IssuerKeys : public KeySet {};
class PrincipalKeys : public KeySet {};
class ApproverKeys : public KeySet {};
class LogKeys : public KeySet {};
class UpstreamKeys : public KeySet {};
class WitnessKeys : public KeySet {};

// Something that signs. Code that only verifies links no implementation.
class Signer {
 public:
  virtual ~Signer() = default;
  virtual const PublicKey& public_key() const = 0;
  virtual std::string Sign(std::string_view message) const = 0;

  const std::string& keyid() const { return public_key().keyid(); }
};

}  // namespace custody

#endif  // CORE_CRYPTO_PUBLIC_KEY_H_
