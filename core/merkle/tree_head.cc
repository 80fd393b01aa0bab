#include "core/merkle/tree_head.h"

#include <utility>

#include "core/crypto/encoding.h"
#include "core/json/parse.h"
#include "core/json/write.h"

namespace custody {

Result<TreeHead> TreeHead::FromEnvelope(const Envelope& envelope) {
  if (envelope.payload_type != kTreeHeadPayloadType) {
    return Fail("the envelope is not a tree head");
  }
  ASSIGN_OR_RETURN(const json::Value payload, json::Parse(envelope.payload));
  const int64_t size = payload["treeSize"].safe_integer().value_or(-1);
  const auto root = Hash::FromHex(AsciiLower(payload["rootHash"].text()));
  const auto timestamp = ParseInstant(payload["timestamp"].text());
  const std::string* log_id = payload["log"].string();
  if (size < 0 || !root || !timestamp ||
      (payload.Has("log") && log_id == nullptr)) {
    return Fail("the tree head is malformed");
  }
  TreeHead head{.tree = {.size = static_cast<uint64_t>(size), .root = *root},
                .timestamp = *timestamp};
  if (log_id != nullptr) head.log_id = *log_id;
  return head;
}

Envelope TreeHead::SignWith(const Signer& signer) const {
  json::Object payload = json::Object()
                             .Set("treeSize", tree.size)
                             .Set("rootHash", tree.root.Hex())
                             .Set("timestamp", FormatInstant(timestamp));
  if (log_id) payload.Set("log", *log_id);
  return Sign(kTreeHeadPayloadType, json::Canonical(std::move(payload)),
              signer);
}

}  // namespace custody
