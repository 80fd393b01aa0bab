#ifndef CORE_DSSE_ENVELOPE_H_
#define CORE_DSSE_ENVELOPE_H_

#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/crypto/public_key.h"
#include "core/crypto/signature_cache.h"
#include "core/json/value.h"

namespace custody {

struct Signature {
  std::string keyid;
  std::string bytes;
};

// A DSSE envelope with its base64 decoded. Holding one proves nothing.
struct Envelope {
  static constexpr size_t kMaxSignatures = 64;

  std::string payload_type;
  std::string payload;
  std::vector<Signature> signatures;

  // Requires canonical base64 and at least one signature. Drops unknown
  // members, which no signature covers.
  static Result<Envelope> FromJson(const json::Value& value);
  json::Value ToJson() const;

  // The bytes that each signature covers: DSSE's pre-authentication encoding.
  std::string SignedBytes() const;
};

Envelope Sign(std::string_view payload_type, std::string payload,
              const Signer& signer);

// Adds a signature, in place of any earlier one by the same key.
void Countersign(Envelope& envelope, const Signer& signer);

// Returns the signer. The first signature that names a trusted key decides: if
// it is bad, later ones are not tried. The caller checks the payload type.
Result<std::string> FirstSigner(const Envelope& envelope, const KeySet& trusted,
                                SignatureCache* cache = nullptr);

// The valid signatures by trusted keys, one per key, in the envelope's order.
std::vector<Signature> TrustedSignatures(const Envelope& envelope,
                                         const KeySet& trusted,
                                         SignatureCache* cache = nullptr);

}  // namespace custody

#endif  // CORE_DSSE_ENVELOPE_H_
