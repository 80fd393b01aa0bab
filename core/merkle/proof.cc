#include "core/merkle/proof.h"

#include <bit>
#include <utility>

namespace custody {
namespace {

// Walks from a node towards the root, saying on which side each sibling lies.
class Ascent {
 public:
  Ascent(uint64_t index, uint64_t last) : index_(index), last_(last) {}

  bool at_root() const { return last_ == 0; }

  // Moves up past the next sibling, and returns true if it is on the left.
  bool Step() {
    const bool sibling_on_left = index_ % 2 == 1 || index_ == last_;
    // A node on the right edge has no sibling until it is a right child.
    const int levels = 1 + (sibling_on_left ? std::countr_zero(index_) : 0);
    index_ >>= levels;
    last_ >>= levels;
    return sibling_on_left;
  }

 private:
  uint64_t index_;
  uint64_t last_;
};

}  // namespace

Hash LeafHash(std::string_view leaf) {
  return Sha256({std::string_view("\0", 1), leaf});
}

Hash NodeHash(const Hash& left, const Hash& right) {
  return Sha256({"\1", left.view(), right.view()});
}

Hash EmptyRoot() { return Sha256({}); }

json::Value HashesJson(std::span<const Hash> hashes) {
  json::Array hexes;
  hexes.reserve(hashes.size());
  for (const Hash& hash : hashes) hexes.emplace_back(hash.Hex());
  return hexes;
}

Result<std::vector<Hash>> ReadHashes(const json::Value& hexes) {
  if (hexes.array() == nullptr) return Fail("the proof has no list of hashes");
  std::vector<Hash> hashes;
  for (const json::Value& hex : hexes.items()) {
    const auto hash = Hash::FromHex(hex.text());
    if (!hash) return Fail("a proof hash is not 64 lowercase hex digits");
    hashes.push_back(*hash);
  }
  return hashes;
}

Result<InclusionProof> InclusionProof::FromJson(const json::Value& value) {
  const int64_t index = value["leafIndex"].safe_integer().value_or(-1);
  const int64_t size = value["treeSize"].safe_integer().value_or(-1);
  if (index < 0 || size < 0 || value["hashes"].array() == nullptr) {
    return Fail("the inclusion proof is malformed");
  }
  InclusionProof proof{.leaf_index = static_cast<uint64_t>(index),
                       .tree_size = static_cast<uint64_t>(size)};
  ASSIGN_OR_RETURN(proof.hashes, ReadHashes(value["hashes"]));
  return proof;
}

json::Value InclusionProof::ToJson() const {
  return json::Object()
      .Set("leafIndex", leaf_index)
      .Set("treeSize", tree_size)
      .Set("hashes", HashesJson(hashes));
}

std::optional<Hash> InclusionProof::RootFrom(const Hash& leaf) const {
  if (leaf_index >= tree_size) return std::nullopt;
  Ascent ascent(leaf_index, tree_size - 1);
  Hash node = leaf;
  for (const Hash& sibling : hashes) {
    if (ascent.at_root()) return std::nullopt;
    node = ascent.Step() ? NodeHash(sibling, node) : NodeHash(node, sibling);
  }
  return ascent.at_root() ? std::optional(node) : std::nullopt;
}

Result<TreeState> TreeState::FromJson(const json::Value& value) {
  const int64_t size = value["treeSize"].safe_integer().value_or(-1);
  const auto root = Hash::FromHex(AsciiLower(value["rootHash"].text()));
  if (size < 0 || !root) return Fail("the tree's size or root is malformed");
  return TreeState{.size = static_cast<uint64_t>(size), .root = *root};
}

json::Object TreeState::ToJson() const {
  return json::Object().Set("treeSize", size).Set("rootHash", root.Hex());
}

bool ProvesConsistency(std::span<const Hash> proof, const TreeState& older,
                       const TreeState& newer) {
  if (older.size > newer.size) return false;
  if (older.size == 0 && older.root != EmptyRoot()) return false;
  if (older.size == newer.size) return proof.empty() && older == newer;
  if (older.size == 0) return proof.empty();

  // Start at the last complete subtree of the older tree. If that is the whole
  // of it, the proof leaves it out.
  Hash old_node = older.root;
  if (!std::has_single_bit(older.size)) {
    if (proof.empty()) return false;
    old_node = proof.front();
    proof = proof.subspan(1);
  }
  const int level = std::countr_zero(older.size);
  Ascent ascent((older.size - 1) >> level, (newer.size - 1) >> level);
  Hash new_node = old_node;
  for (const Hash& sibling : proof) {
    if (ascent.at_root()) return false;
    if (ascent.Step()) {
      old_node = NodeHash(sibling, old_node);
      new_node = NodeHash(sibling, new_node);
    } else {
      new_node = NodeHash(new_node, sibling);
    }
  }
  return ascent.at_root() && old_node == older.root && new_node == newer.root;
}

}  // namespace custody
