#ifndef CORE_CRYPTO_PEM_H_
#define CORE_CRYPTO_PEM_H_

#include <string>
#include <string_view>

#include "core/base/result.h"

namespace custody {

enum class KeyHalf : bool { kPublic, kPrivate };

// Returns the 32 raw bytes of the Ed25519 key in `pem`: SPKI for the public
// half, unencrypted PKCS#8 for the private. An error says what the text holds
// instead, without quoting it.
Result<std::string> DecodeEd25519Pem(std::string_view pem, KeyHalf half);

std::string EncodeEd25519Der(std::string_view raw, KeyHalf half);
std::string EncodeEd25519Pem(std::string_view raw, KeyHalf half);

}  // namespace custody

#endif  // CORE_CRYPTO_PEM_H_
