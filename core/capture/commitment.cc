#include "core/capture/commitment.h"

#include <openssl/aead.h>
#include <openssl/err.h>

#include <cstdlib>

#include "core/crypto/encoding.h"
#include "core/crypto/hash.h"
#include "core/crypto/public_key.h"
#include "core/json/parse.h"
#include "core/json/write.h"

namespace custody {
namespace {

constexpr size_t kKeySize = 32;

constexpr size_t kTagSize = 16;

// Ties a ciphertext to its place, so that it cannot be moved to another.
std::string Place(std::string_view receipt_id, const Path& path) {
  return json::Canonical(
      json::Object().Set("path", path).Set("receiptId", receipt_id));
}

bssl::UniquePtr<EVP_AEAD_CTX> Cipher(std::string_view key) {
  return bssl::UniquePtr<EVP_AEAD_CTX>(EVP_AEAD_CTX_new(
      EVP_aead_aes_256_gcm(), Bytes(key), key.size(), kTagSize));
}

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

json::Object DigestCommitment(const json::Value& value, std::string_view salt) {
  return json::Object()
      .Set("$custody", "withheld")
      .Set("sha256", SaltedDigest(value, salt));
}

std::string SaltName(const Path& path) { return json::Compact(path); }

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

CaptureKey::CaptureKey(std::string bytes)
    : bytes_(std::move(bytes)), keyid_(Sha256({bytes_}).Hex()) {}

json::Value CaptureKey::Encrypt(const json::Value& value, std::string_view salt,
                                std::string_view iv,
                                std::string_view receipt_id,
                                const Path& path) const {
  std::string text = Format(R"({{"salt":"{}","value":{}}})", ToHex(salt),
                            json::CanonicalWithDigits(value));
  const size_t length = text.size();
  text.resize(length + kTagSize);
  const std::string place = Place(receipt_id, path);
  size_t size = 0;
  // Going on would publish the plaintext.
  if (EVP_AEAD_CTX_seal(Cipher(bytes_).get(), MutableBytes(text), &size,
                        text.size(), Bytes(iv), iv.size(), Bytes(text), length,
                        Bytes(place), place.size()) == 0) {
    std::abort();
  }
  const std::string_view sealed = text;
  return DigestCommitment(value, salt)
      .Set("$custody", "encrypted")
      .Set("alg", "A256GCM")
      .Set("keyid", keyid_)
      .Set("iv", ToBase64(iv))
      .Set("ciphertext", ToBase64(sealed.substr(0, length)))
      .Set("tag", ToBase64(sealed.substr(length)));
}

Result<Opening> CaptureKey::Decrypt(const json::Value& commitment,
                                    std::string_view receipt_id,
                                    const Path& path) const {
  if (commitment["keyid"].text() != keyid_) {
    return Fail("it is encrypted under key {}, not the one given",
                ShortId(commitment["keyid"].text()));
  }
  const std::string place = Place(receipt_id, path);
  const std::string iv = Decoded(commitment["iv"]);
  std::string text =
      Decoded(commitment["ciphertext"]) + Decoded(commitment["tag"]);
  size_t size = 0;
  if (EVP_AEAD_CTX_open(Cipher(bytes_).get(), MutableBytes(text), &size,
                        text.size(), Bytes(iv), iv.size(), Bytes(text),
                        text.size(), Bytes(place), place.size()) == 0) {
    ERR_clear_error();
    return Fail("it does not decrypt");
  }
  text.resize(size);
  return OpenWith(commitment, json::Parse(text).value_or(nullptr));
}

}  // namespace custody
