#ifndef CORE_MERKLE_LEAF_INDEX_H_
#define CORE_MERKLE_LEAF_INDEX_H_

#include <cstdint>
#include <span>
#include <vector>

#include "core/merkle/tree.h"

namespace custody {

// Finds a tree's leaves by their hashes, at 8 bytes a leaf. The tree must
// outlive it, unchanged.
class LeafIndex {
 public:
  explicit LeafIndex(const MemoryTree& tree);

  // In ascending order.
  std::span<const uint64_t> PositionsOf(const Hash& leaf) const;

 private:
  const MemoryTree& tree_;
  std::vector<uint64_t> by_hash_;
};

}  // namespace custody

#endif  // CORE_MERKLE_LEAF_INDEX_H_
