#ifndef CORE_CRYPTO_PRIVATE_KEY_H_
#define CORE_CRYPTO_PRIVATE_KEY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/crypto/public_key.h"

namespace custody {

// Bytes from the operating system's secure generator.
std::string RandomBytes(size_t count);
std::string RandomUuid();

// An Ed25519 private key, held in memory that is locked, read-only and left out
// of core dumps. Copies share that memory. Thread-safe.
class PrivateKey final : public Signer {
 public:
  static PrivateKey Generate();
  static Result<PrivateKey> FromPem(std::string_view pem);

  std::string ToPem() const;
  const PublicKey& public_key() const override { return public_key_; }
  std::string Sign(std::string_view message) const override;

 private:
  PrivateKey(std::shared_ptr<const uint8_t> secret, PublicKey public_key);
  static PrivateKey FromSeed(std::string seed);

  std::shared_ptr<const uint8_t> secret_;
  PublicKey public_key_;
};

}  // namespace custody

#endif  // CORE_CRYPTO_PRIVATE_KEY_H_
