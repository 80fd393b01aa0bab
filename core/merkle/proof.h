// Hashing and proof checking for the log's tree: RFC 6962 over SHA-256, checked
// as in RFC 9162.

#ifndef CORE_MERKLE_PROOF_H_
#define CORE_MERKLE_PROOF_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/crypto/hash.h"
#include "core/json/value.h"

namespace custody {

Hash LeafHash(std::string_view leaf);
Hash NodeHash(const Hash& left, const Hash& right);
Hash EmptyRoot();

// A proof's hashes as an array of hex strings.
json::Value HashesJson(std::span<const Hash> hashes);
Result<std::vector<Hash>> ReadHashes(const json::Value& hexes);

struct InclusionProof {
  uint64_t leaf_index = 0;
  uint64_t tree_size = 0;
  std::vector<Hash> hashes;  // From the leaf to the root.

  static Result<InclusionProof> FromJson(const json::Value& value);
  json::Value ToJson() const;

  // The root that the proof leads to from `leaf`, if it has the right length.
  std::optional<Hash> RootFrom(const Hash& leaf) const;
};

// The state of a tree at one moment.
struct TreeState {
  uint64_t size = 0;
  Hash root = EmptyRoot();

  // The members `treeSize` and `rootHash`.
  static Result<TreeState> FromJson(const json::Value& value);
  json::Object ToJson() const;

  bool operator==(const TreeState&) const = default;
};

// True if `proof` shows that `older` is a prefix of `newer`.
bool ProvesConsistency(std::span<const Hash> proof, const TreeState& older,
                       const TreeState& newer);

}  // namespace custody

#endif  // CORE_MERKLE_PROOF_H_
