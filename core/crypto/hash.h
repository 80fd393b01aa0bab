#ifndef CORE_CRYPTO_HASH_H_
#define CORE_CRYPTO_HASH_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "core/crypto/encoding.h"
#include "core/json/value.h"

namespace custody {

// A SHA-256 digest.
struct Hash {
  std::array<uint8_t, 32> bytes{};

  // From exactly 32 bytes, or exactly 64 lowercase hex digits.
  static std::optional<Hash> FromBytes(std::string_view data);
  static std::optional<Hash> FromHex(std::string_view hex);

  std::string_view view() const { return Chars(bytes); }
  std::string Hex() const { return ToHex(view()); }
  bool operator==(const Hash&) const = default;
};

// Hashes the parts as if they were one string.
Hash Sha256(std::initializer_list<std::string_view> parts);

Hash HmacSha256(std::string_view key, std::string_view message);

// Compares in a time that says nothing about where they differ.
inline bool SameSecret(std::string_view a, std::string_view b) {
  return Sha256({a}) == Sha256({b});
}

// The hex SHA-256 of the canonical form of `value`.
std::string Digest(const json::Value& value);

}  // namespace custody

template <>
struct std::hash<custody::Hash> {
  size_t operator()(const custody::Hash& value) const noexcept {
    return std::hash<std::string_view>()(value.view());
  }
};

#endif  // CORE_CRYPTO_HASH_H_
