#include "core/crypto/hash.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <algorithm>

#include "core/json/write.h"

namespace custody {

std::optional<Hash> Hash::FromBytes(std::string_view data) {
  Hash hash;
  if (data.size() != hash.bytes.size()) return std::nullopt;
  std::ranges::copy(data, hash.bytes.begin());
  return hash;
}

std::optional<Hash> Hash::FromHex(std::string_view hex) {
  return custody::FromHex(hex).and_then(FromBytes);
}

Hash Sha256(std::initializer_list<std::string_view> parts) {
  SHA256_CTX context;
  SHA256_Init(&context);
  for (const std::string_view part : parts) {
    SHA256_Update(&context, part.data(), part.size());
  }
  Hash hash;
  SHA256_Final(hash.bytes.data(), &context);
  return hash;
}

Hash HmacSha256(std::string_view key, std::string_view message) {
  Hash mac;
  HMAC(EVP_sha256(), key.data(), key.size(), Bytes(message), message.size(),
       mac.bytes.data(), nullptr);
  return mac;
}

std::string Digest(const json::Value& value) {
  return Sha256({json::Canonical(value)}).Hex();
}

}  // namespace custody
