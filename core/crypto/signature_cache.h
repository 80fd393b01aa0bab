#ifndef CORE_CRYPTO_SIGNATURE_CACHE_H_
#define CORE_CRYPTO_SIGNATURE_CACHE_H_

#include <mutex>
#include <string_view>
#include <unordered_set>

#include "core/crypto/hash.h"
#include "core/crypto/public_key.h"

namespace custody {

// Remembers signatures that verified, for those that come up again: a grant in
// every receipt, a tree head in every receipt of its batch, an approval at its
// second check. Bounded and thread-safe.
class SignatureCache {
 public:
  // Gives the same answer as key.Verify(message, signature).
  bool Verify(const PublicKey& key, std::string_view message,
              std::string_view signature);

 private:
  std::mutex mutex_;
  std::unordered_set<Hash> verified_;
};

}  // namespace custody

#endif  // CORE_CRYPTO_SIGNATURE_CACHE_H_
