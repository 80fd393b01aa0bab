#ifndef CORE_CRYPTO_ENCODING_H_
#define CORE_CRYPTO_ENCODING_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace custody {

// Binary data is held in strings. These convert for libraries that want bytes.
inline const uint8_t* Bytes(std::string_view data) {
  return reinterpret_cast<const uint8_t*>(data.data());
}
inline uint8_t* MutableBytes(std::string& data) {
  return reinterpret_cast<uint8_t*>(data.data());
}
inline std::string_view Chars(std::span<const uint8_t> data) {
  return {reinterpret_cast<const char*>(data.data()), data.size()};
}

// Lowercase hex. FromHex accepts nothing else.
std::string ToHex(std::string_view data);
std::optional<std::string> FromHex(std::string_view hex);

// Standard, padded base64. FromBase64 accepts only what ToBase64 writes, so
// signed bytes have one spelling.
std::string ToBase64(std::string_view data);
std::optional<std::string> FromBase64(std::string_view base64);

std::string AsciiLower(std::string_view text);

// True for 8-4-4-4-12 hex digits, in either case.
bool IsUuid(std::string_view text);

// Writes 16 bytes as a lowercase version 4 UUID, overwriting the version and
// variant bits in bytes 6 and 8.
std::string ToUuid(std::string bytes);

}  // namespace custody

#endif  // CORE_CRYPTO_ENCODING_H_
