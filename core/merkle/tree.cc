#include "core/merkle/tree.h"

#include <algorithm>
#include <bit>

#include "core/text/plural.h"

namespace custody {
namespace {

// Where RFC 6962 divides a range of two or more leaves.
uint64_t Split(uint64_t begin, uint64_t end) {
  return begin + std::bit_floor(end - begin - 1);
}

}  // namespace

Result<Frontier> Frontier::Of(const TreeNodes& nodes) {
  Frontier frontier;
  frontier.size_ = nodes.size();
  for (int level = 63; level >= 0; --level) {
    const uint64_t count = frontier.size_ >> level;
    if (count % 2 == 0) continue;
    ASSIGN_OR_RETURN(const Hash peak, nodes.Node({level, count - 1}));
    frontier.peaks_.push_back(peak);
  }
  return frontier;
}

TreeState Frontier::State() const {
  if (peaks_.empty()) return {};
  Hash root = peaks_.back();
  for (size_t i = peaks_.size() - 1; i > 0; --i) {
    root = NodeHash(peaks_[i - 1], root);
  }
  return {.size = size_, .root = root};
}

void Frontier::Append(Hash leaf,
                      const std::function<void(NodeId, const Hash&)>& store) {
  NodeId id{.level = 0, .index = size_++};
  Hash node = leaf;
  store(id, node);
  while (id.index % 2 == 1) {
    node = NodeHash(peaks_.back(), node);
    peaks_.pop_back();
    id = {.level = id.level + 1, .index = id.index / 2};
    store(id, node);
  }
  peaks_.push_back(node);
}

void MemoryTree::Append(const Hash& leaf) {
  frontier_.Append(leaf, [this](NodeId id, const Hash& node) {
    if (id.level == std::ssize(levels_)) levels_.emplace_back();
    levels_[id.level].push_back(node);
  });
}

Result<Hash> MemoryTree::Node(NodeId id) const {
  return levels_[id.level][id.index];
}

// Those roots and proofs are made of the nodes above each size's last leaf, and
// their siblings.
void SparseTree::Append(const Hash& leaf) {
  frontier_.Append(leaf, [this](NodeId id, const Hash& node) {
    const auto needs_it = [id](uint64_t size) {
      return ((size - 1) >> id.level) / 2 == id.index / 2;
    };
    if (std::ranges::any_of(sizes_, needs_it)) {
      kept_.emplace(std::pair(id.level, id.index), node);
    }
  });
}

Result<Hash> SparseTree::Node(NodeId id) const {
  const auto found = kept_.find({id.level, id.index});
  if (found != kept_.end()) return found->second;
  return Fail("node {} of level {} was not kept", id.index, id.level);
}

Status Prover::CheckSize(uint64_t size) const {
  if (size <= nodes_.size()) return {};
  return Fail("the log has {}, not {}",
              Counted(nodes_.size(), "leaf", "leaves"), size);
}

Result<Hash> Prover::Subtree(Range range) {
  if (const auto known = subtrees_.find(range); known != subtrees_.end()) {
    return known->second;
  }
  const auto [begin, end] = range;
  Hash root;
  if (std::has_single_bit(end - begin)) {
    const int level = std::countr_zero(end - begin);
    ASSIGN_OR_RETURN(root, nodes_.Node({level, begin >> level}));
  } else {
    ASSIGN_OR_RETURN(const Hash left, Subtree({begin, Split(begin, end)}));
    ASSIGN_OR_RETURN(const Hash right, Subtree({Split(begin, end), end}));
    root = NodeHash(left, right);
  }
  subtrees_.emplace(range, root);
  return root;
}

// Narrows `range` to the half that holds the leaf, and adds the other to
// `path`.
Status Prover::Descend(uint64_t leaf_index, Range& range,
                       std::vector<Hash>& path) {
  const uint64_t split = Split(range.first, range.second);
  Range left = {range.first, split};
  Range right = {split, range.second};
  range = leaf_index < split ? left : right;
  const Range rest = range == left ? right : left;
  ASSIGN_OR_RETURN(const Hash other, Subtree(rest));
  path.push_back(other);
  return {};
}

Result<TreeState> Prover::StateAt(uint64_t size) {
  RETURN_IF_ERROR(CheckSize(size));
  if (size == 0) return TreeState();
  ASSIGN_OR_RETURN(const Hash root, Subtree({0, size}));
  return TreeState{.size = size, .root = root};
}

Result<InclusionProof> Prover::Inclusion(uint64_t leaf_index, uint64_t size) {
  RETURN_IF_ERROR(CheckSize(size));
  if (leaf_index >= size) {
    return Fail("a tree of {} has no leaf {}", Counted(size, "leaf", "leaves"),
                leaf_index);
  }
  InclusionProof proof{.leaf_index = leaf_index, .tree_size = size};
  for (Range range = {0, size}; range.second - range.first > 1;) {
    RETURN_IF_ERROR(Descend(leaf_index, range, proof.hashes));
  }
  std::ranges::reverse(proof.hashes);
  return proof;
}

Result<std::vector<Hash>> Prover::Consistency(uint64_t old_size,
                                              uint64_t new_size) {
  RETURN_IF_ERROR(CheckSize(new_size));
  if (old_size > new_size) {
    return Fail("the old size {} is above the new size {}", old_size, new_size);
  }
  std::vector<Hash> proof;
  if (old_size == 0) return proof;
  Range range = {0, new_size};
  while (range.second != old_size) {
    RETURN_IF_ERROR(Descend(old_size - 1, range, proof));
  }
  if (range.first != 0) {
    ASSIGN_OR_RETURN(const Hash last_subtree, Subtree(range));
    proof.push_back(last_subtree);
  }
  std::ranges::reverse(proof);
  return proof;
}

}  // namespace custody
