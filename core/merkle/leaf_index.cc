#include "core/merkle/leaf_index.h"

#include <algorithm>
#include <numeric>

namespace custody {

LeafIndex::LeafIndex(const MemoryTree& tree)
    : tree_(tree), by_hash_(tree.size()) {
  std::ranges::iota(by_hash_, 0);
  std::ranges::stable_sort(by_hash_, {},
                           [&](uint64_t i) { return tree_.leaf(i).view(); });
}

std::span<const uint64_t> LeafIndex::PositionsOf(const Hash& leaf) const {
  return std::ranges::equal_range(by_hash_, leaf.view(), {}, [&](uint64_t i) {
    return tree_.leaf(i).view();
  });
}

}  // namespace custody
