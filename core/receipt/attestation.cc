#include "core/receipt/attestation.h"

#include <utility>

#include "core/crypto/hash.h"
#include "core/dsse/envelope.h"
#include "core/json/write.h"

namespace custody {

json::Value AttestedClaim(const json::Value& predicate,
                          const json::Value& result) {
  json::Object content =
      json::Object().Set("isError", result["isError"].boolean() == true);
  if (result.Has("content")) content.Set("content", result["content"]);
  return json::Object()
      .Set("receiptId", predicate["receiptId"])
      .Set("tool", predicate["tool"]["name"])
      .Set("contentDigest", Digest(std::move(content)));
}

bool IsPlainAttestation(const json::Value& envelope,
                        const json::Value& predicate,
                        const json::Value& result) {
  const auto decoded = Envelope::FromJson(envelope);
  return decoded && json::Same(decoded->ToJson(), envelope) &&
         decoded->payload_type == kUpstreamPayloadType &&
         decoded->signatures.size() == 1 &&
         Hash::FromHex(decoded->signatures[0].keyid) &&
         decoded->signatures[0].bytes.size() == kSignatureSize &&
         decoded->payload == json::Canonical(AttestedClaim(predicate, result));
}

}  // namespace custody
