#include "core/capture/disclosure.h"

#include <utility>

#include "core/capture/note.h"
#include "core/crypto/encoding.h"

namespace custody {
namespace {

void Disclose(json::Value& disclosure, const Path& path, json::Object entry) {
  json::Value* place = &disclosure;
  for (const std::string& key : path) {
    if (!place->Has(key)) place->object()->Set(key, json::Object());
    place = place->object()->Find(key);
  }
  *place = std::move(entry);
}

json::Object Entry(json::Value salt) {
  return json::Object()
      .Set("$custody", "disclosed")
      .Set("salt", std::move(salt));
}

}  // namespace

Result<Revelation> Reveal(const json::Value& predicate, const CaptureKey* key,
                          const json::Value& salts) {
  ASSIGN_OR_RETURN(const std::vector<Path> paths, ReadWithheldPaths(predicate));
  Revelation shown{.disclosure =
                       json::Object().Set("receiptId", predicate["receiptId"])};
  for (const Path& path : paths) {
    const json::Value* commitment = FindAt(predicate, path);
    if (commitment == nullptr || !IsCommitment(*commitment)) {
      return Fail("{}: there is no commitment", DisplayPath(path));
    }
    const std::string keyid((*commitment)["keyid"].text());
    if (!IsEncrypted(*commitment)) {
      shown.digest_only.push_back(path);
    } else if (key == nullptr || keyid != key->keyid()) {
      shown.under_other_keys[keyid].push_back(path);
    } else {
      ASSIGN_OR_RETURN(
          Opening opening,
          InContext(
              DisplayPath(path),
              key->Decrypt(*commitment, predicate["receiptId"].text(), path)));
      Disclose(
          shown.disclosure, path,
          Entry(ToHex(opening.salt)).Set("value", std::move(opening.value)));
      ++shown.opened;
      continue;
    }
    if (const json::Value& salt = salts[SaltName(path)];
        salt.string() != nullptr) {
      Disclose(shown.disclosure, path, Entry(salt));
      ++shown.salts_added;
    }
  }
  return shown;
}

}  // namespace custody
