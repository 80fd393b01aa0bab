#include "core/capture/commitment.h"

#include <openssl/aead.h>
#include <openssl/err.h>

#include "core/crypto/encoding.h"
#include "core/crypto/hash.h"
#include "core/crypto/public_key.h"
#include "core/json/parse.h"
#include "core/json/write.h"

namespace custody {
namespace {

constexpr size_t kKeySize = 32;
constexpr size_t kSaltSize = 16;
constexpr size_t kIvSize = 12;
constexpr size_t kTagSize = 16;

std::string Decoded(const json::Value& base64) {
  return FromBase64(base64.text()).value_or("");
}

}  // namespace

bool IsEncrypted(const json::Value& commitment) {
  return commitment["$custody"].text() == "encrypted";
}

bool IsCommitment(const json::Value& value) {
  if (!Hash::FromHex(value["sha256"].text())) return false;
  if (!IsEncrypted(value)) return value["$custody"].text() == "withheld";
  return value["alg"].text() == "A256GCM" &&
         Hash::FromHex(value["keyid"].text()) &&
         Decoded(value["iv"]).size() == kIvSize &&
         Decoded(value["tag"]).size() == kTagSize &&
         !Decoded(value["ciphertext"]).empty();
}

std::string SaltedDigest(const json::Value& value, std::string_view salt) {
  return Sha256({salt, json::Canonical(value)}).Hex();
}

Result<Opening> OpenWith(const json::Value& commitment,
                         const json::Value& claim) {
  std::string salt = FromHex(claim["salt"].text()).value_or("");
  if (salt.size() != kSaltSize || !claim.Has("value")) {
    return Fail("it needs both a value and a salt of 32 hex digits");
  }
  if (SaltedDigest(claim["value"], salt) != commitment["sha256"].text()) {
    return Fail("the value does not match its commitment");
  }
  return Opening{.salt = std::move(salt), .value = claim["value"]};
}

Result<CaptureKey> CaptureKey::Parse(std::string_view text) {
  std::string trimmed(text);
  std::erase_if(trimmed,
                [](char c) { return std::string_view(" \t\r\n").contains(c); });
  auto bytes = trimmed.size() == 2 * kKeySize ? FromHex(AsciiLower(trimmed))
                                              : FromBase64(trimmed);
  if (!bytes || bytes->size() != kKeySize) {
    return Fail(
        "a capture key is 32 bytes, as 64 hex digits or 44 characters of "
        "base64");
  }
  return CaptureKey(*std::move(bytes));
}

Result<Opening> CaptureKey::Decrypt(const json::Value& commitment,
                                    std::string_view receipt_id,
                                    const Path& path) const {
  if (commitment["keyid"].text() != Sha256({bytes_}).Hex()) {
    return Fail("it is encrypted under key {}, not the one given",
                ShortId(commitment["keyid"].text()));
  }
  const std::string place = json::Canonical(
      json::Object().Set("path", path).Set("receiptId", receipt_id));
  const std::string iv = Decoded(commitment["iv"]);
  std::string text =
      Decoded(commitment["ciphertext"]) + Decoded(commitment["tag"]);
  const bssl::UniquePtr<EVP_AEAD_CTX> cipher(EVP_AEAD_CTX_new(
      EVP_aead_aes_256_gcm(), Bytes(bytes_), bytes_.size(), kTagSize));
  size_t size = 0;
  if (EVP_AEAD_CTX_open(cipher.get(), MutableBytes(text), &size, text.size(),
                        Bytes(iv), iv.size(), Bytes(text), text.size(),
                        Bytes(place), place.size()) == 0) {
    ERR_clear_error();
    return Fail("it does not decrypt");
  }
  text.resize(size);
  return OpenWith(commitment, json::Parse(text).value_or(nullptr));
}

}  // namespace custody
