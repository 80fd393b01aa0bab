#include "core/merkle/key_document.h"

#include <utility>

namespace custody {

json::Value MakeKeyDocument(const std::optional<std::string>& log_id,
                            const PublicKey& current, Instant since,
                            const KeySet& retired) {
  json::Array keys;
  const auto add = [&](const PublicKey& key, Instant from) {
    keys.emplace_back(json::Object()
                          .Set("keyid", key.keyid())
                          .Set("alg", "ed25519")
                          .Set("publicKeyPem", key.ToPem())
                          .Set("validFrom", FormatInstant(from)));
  };
  add(current, since);
  for (const PublicKey& key : retired.keys()) {
    if (key.keyid() == current.keyid()) continue;
    add(key, Instant());
    keys.back().object()->Set("validTo", FormatInstant(since));
  }
  json::Object document;
  if (log_id) document.Set("log", *log_id);
  return std::move(document).Set("keys", std::move(keys));
}

Result<KeySet> ReadKeyDocument(const json::Value& document) {
  KeySet keys;
  for (const json::Value& entry : document["keys"].items()) {
    ASSIGN_OR_RETURN(
        const PublicKey key,
        InContext("a key in the key document",
                  PublicKey::FromPem(entry["publicKeyPem"].text())));
    if (key.keyid() != entry["keyid"].text()) {
      return Fail("the key document lists key {} under another keyid",
                  ShortId(key.keyid()));
    }
    keys.Add(key);
  }
  if (keys.keys().empty()) return Fail("the key document lists no key");
  return keys;
}

}  // namespace custody
