// Building the log's tree and making proofs from it.

#ifndef CORE_MERKLE_TREE_H_
#define CORE_MERKLE_TREE_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "core/base/result.h"
#include "core/crypto/hash.h"
#include "core/merkle/proof.h"

namespace custody {

// Names the root of the complete subtree over the 2^level leaves that start at
// index * 2^level. Such a node never changes once it exists.
struct NodeId {
  int level;
  uint64_t index;
};

// Wherever a tree's nodes are kept.
class TreeNodes {
 public:
  virtual ~TreeNodes() = default;
  virtual uint64_t size() const = 0;
  // The node must lie within size() leaves.
  virtual Result<Hash> Node(NodeId id) const = 0;
};

// The right edge of a tree, which is all that appending needs.
class Frontier {
 public:
  static Result<Frontier> Of(const TreeNodes& nodes);

  uint64_t size() const { return size_; }

  TreeState State() const;

  // Reports the leaf and each node that it completes.
  void Append(
      Hash leaf, const std::function<void(NodeId, const Hash&)>& store =
                     [](NodeId, const Hash&) {});

 private:
  uint64_t size_ = 0;
  std::vector<Hash> peaks_;  // Largest subtree first.
};

// A whole tree in memory, at 64 bytes a leaf.
class MemoryTree final : public TreeNodes {
 public:
  void Append(const Hash& leaf);
  const Hash& leaf(uint64_t index) const { return levels_[0][index]; }
  uint64_t size() const override { return frontier_.size(); }
  Result<Hash> Node(NodeId id) const override;

 private:
  Frontier frontier_;
  std::vector<std::deque<Hash>> levels_;
};

// The few nodes that give the root at each of some sizes, and the consistency
// proof between any two of those, however many leaves pass through.
class SparseTree final : public TreeNodes {
 public:
  explicit SparseTree(std::vector<uint64_t> sizes) : sizes_(std::move(sizes)) {}

  void Append(const Hash& leaf);
  uint64_t size() const override { return frontier_.size(); }
  // Fails for a node that was not kept.
  Result<Hash> Node(NodeId id) const override;

 private:
  const std::vector<uint64_t> sizes_;
  Frontier frontier_;
  std::map<std::pair<int, uint64_t>, Hash> kept_;
};

// Makes roots and proofs. It remembers the subtrees that it has worked out,
// which the proofs of one batch mostly share, so keep one only that long.
class Prover {
 public:
  explicit Prover(const TreeNodes& nodes) : nodes_(nodes) {}

  // Each fails if it is asked about more leaves than there are.
  Result<TreeState> StateAt(uint64_t size);
  Result<InclusionProof> Inclusion(uint64_t leaf_index, uint64_t size);
  Result<std::vector<Hash>> Consistency(uint64_t old_size, uint64_t new_size);

 private:
  using Range = std::pair<uint64_t, uint64_t>;

  Status CheckSize(uint64_t size) const;
  Result<Hash> Subtree(Range range);
  Status Descend(uint64_t leaf_index, Range& range, std::vector<Hash>& path);

  const TreeNodes& nodes_;
  std::map<Range, Hash> subtrees_;
};

}  // namespace custody

#endif  // CORE_MERKLE_TREE_H_
