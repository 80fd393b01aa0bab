#include "core/crypto/signature_cache.h"

namespace custody {

bool SignatureCache::Verify(const PublicKey& key, std::string_view message,
                            std::string_view signature) {
  constexpr size_t kCapacity = 32'768;
  // With the first two parts of fixed size, no two inputs hash the same bytes.
  if (signature.size() != kSignatureSize) return false;
  const Hash entry = Sha256({key.keyid(), signature, message});
  {
    const std::scoped_lock lock(mutex_);
    if (verified_.contains(entry)) return true;
  }
  if (!key.Verify(message, signature)) return false;
  const std::scoped_lock lock(mutex_);
  if (verified_.size() == kCapacity) verified_.clear();
  verified_.insert(entry);
  return true;
}

}  // namespace custody
