#ifndef CORE_MERKLE_TREE_HEAD_H_
#define CORE_MERKLE_TREE_HEAD_H_

#include <optional>
#include <string>
#include <string_view>

#include "core/base/instant.h"
#include "core/base/result.h"
#include "core/dsse/envelope.h"
#include "core/merkle/proof.h"

namespace custody {

inline constexpr std::string_view kTreeHeadPayloadType =
    "application/vnd.agent-custody.treehead+json";

// What a log signs about itself.
struct TreeHead {
  TreeState tree;
  Instant timestamp;
  std::optional<std::string> log_id;

  // Reads a head without checking its signature.
  static Result<TreeHead> FromEnvelope(const Envelope& envelope);
  Envelope SignWith(const Signer& signer) const;

  // The members that start the file of a checkpoint.
  json::Object ToRecord(std::string_view tenant) const;
};

}  // namespace custody

#endif  // CORE_MERKLE_TREE_HEAD_H_
