#include "core/dsse/envelope.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/crypto/encoding.h"

namespace custody {
namespace {

std::optional<std::string> Decode(const json::Value& base64) {
  return base64.string() != nullptr ? FromBase64(base64.text()) : std::nullopt;
}

bool Verifies(const PublicKey& key, std::string_view message,
              const Signature& signature, SignatureCache* cache) {
  return cache != nullptr ? cache->Verify(key, message, signature.bytes)
                          : key.Verify(message, signature.bytes);
}

}  // namespace

Result<Envelope> Envelope::FromJson(const json::Value& value) {
  const json::Array& entries = value["signatures"].items();
  if (value["payloadType"].string() == nullptr || entries.empty()) {
    return Fail("not a signed envelope");
  }
  if (entries.size() > kMaxSignatures) {
    return Fail("the envelope has more than {} signatures", kMaxSignatures);
  }
  auto payload = Decode(value["payload"]);
  if (!payload) return Fail("the envelope's payload is not canonical base64");

  Envelope envelope{.payload_type = std::string(value["payloadType"].text()),
                    .payload = *std::move(payload)};
  for (const json::Value& entry : entries) {
    auto bytes = Decode(entry["sig"]);
    if (!bytes || entry["keyid"].string() == nullptr) {
      return Fail("the envelope has a malformed signature");
    }
    envelope.signatures.emplace_back(*entry["keyid"].string(),
                                     *std::move(bytes));
  }
  return envelope;
}

json::Value Envelope::ToJson() const {
  json::Array entries;
  for (const Signature& signature : signatures) {
    entries.emplace_back(json::Object()
                             .Set("keyid", signature.keyid)
                             .Set("sig", ToBase64(signature.bytes)));
  }
  return json::Object()
      .Set("payloadType", payload_type)
      .Set("payload", ToBase64(payload))
      .Set("signatures", std::move(entries));
}

std::string Envelope::SignedBytes() const {
  return Format("DSSEv1 {} {} {} ", payload_type.size(), payload_type,
                payload.size())
      .append(payload);
}

Envelope Sign(std::string_view payload_type, std::string payload,
              const Signer& signer) {
  Envelope envelope{.payload_type = std::string(payload_type),
                    .payload = std::move(payload)};
  Countersign(envelope, signer);
  return envelope;
}

void Countersign(Envelope& envelope, const Signer& signer) {
  std::erase_if(envelope.signatures, [&](const Signature& signature) {
    return signature.keyid == signer.keyid();
  });
  envelope.signatures.emplace_back(signer.keyid(),
                                   signer.Sign(envelope.SignedBytes()));
}

Result<std::string> FirstSigner(const Envelope& envelope, const KeySet& trusted,
                                SignatureCache* cache) {
  for (const Signature& signature : envelope.signatures) {
    const PublicKey* key = trusted.Find(signature.keyid);
    if (key == nullptr) continue;
    if (!Verifies(*key, envelope.SignedBytes(), signature, cache)) {
      return Fail("the signature of key {} does not verify",
                  ShortId(key->keyid()));
    }
    return key->keyid();
  }
  std::vector<std::string_view> claimed;
  claimed.reserve(envelope.signatures.size());
  for (const Signature& signature : envelope.signatures) {
    claimed.push_back(ShortId(signature.keyid));
  }
  return Fail("no trusted key signed it; it names key {}", Join(claimed, ", "));
}

std::vector<Signature> TrustedSignatures(const Envelope& envelope,
                                         const KeySet& trusted,
                                         SignatureCache* cache) {
  const std::string message = envelope.SignedBytes();
  std::vector<Signature> valid;
  for (const Signature& signature : envelope.signatures) {
    const PublicKey* key = trusted.Find(signature.keyid);
    if (key != nullptr &&
        !std::ranges::contains(valid, signature.keyid, &Signature::keyid) &&
        Verifies(*key, message, signature, cache)) {
      valid.push_back(signature);
    }
  }
  return valid;
}

}  // namespace custody
