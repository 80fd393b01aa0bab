#include "core/merkle/tree_head.h"

#include <utility>

#include "core/json/parse.h"
#include "core/json/write.h"

namespace custody {

Result<TreeHead> TreeHead::FromEnvelope(const Envelope& envelope) {
  if (envelope.payload_type != kTreeHeadPayloadType) {
    return Fail("the envelope is not a tree head");
  }
  ASSIGN_OR_RETURN(const json::Value payload, json::Parse(envelope.payload));
  ASSIGN_OR_RETURN(const TreeState tree, TreeState::FromJson(payload));
  const auto timestamp = ParseInstant(payload["timestamp"].text());
  const std::string* log_id = payload["log"].string();
  if (!timestamp || (payload.Has("log") && log_id == nullptr)) {
    return Fail("the tree head is malformed");
  }
  TreeHead head{.tree = tree, .timestamp = *timestamp};
  if (log_id != nullptr) head.log_id = *log_id;
  return head;
}

Envelope TreeHead::SignWith(const Signer& signer) const {
  json::Object payload =
      tree.ToJson().Set("timestamp", FormatInstant(timestamp));
  if (log_id) payload.Set("log", *log_id);
  return Sign(kTreeHeadPayloadType, json::Canonical(std::move(payload)),
              signer);
}

json::Object TreeHead::ToRecord(std::string_view tenant) const {
  json::Object record = json::Object().Set("tenant", tenant);
  if (log_id) record.Set("logId", *log_id);
  return std::move(record)
      .Set("treeSize", tree.size)
      .Set("rootHash", tree.root.Hex());
}

}  // namespace custody
