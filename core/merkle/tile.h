// The tree cut into tiles, as in c2sp.org/tlog-tiles.

#ifndef CORE_MERKLE_TILE_H_
#define CORE_MERKLE_TILE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace custody {

struct Tile {
  static constexpr int kHeight = 8;
  static constexpr uint64_t kFullWidth = 1 << kHeight;

  bool entries = false;  // The leaves themselves, at level 0.
  int level = 0;
  uint64_t index = 0;
  uint64_t width = kFullWidth;

  // Reads only what ToPath writes, such as "tile/0/x001/234.p/7", so that a
  // cache keeps each tile once.
  static std::optional<Tile> FromPath(std::string_view path);
  std::string ToPath() const;

  // Its first node, among those of the tree's level `kHeight * level`.
  uint64_t first() const { return index * kFullWidth; }
  bool ExistsAt(uint64_t tree_size) const {
    return first() + width <= tree_size >> (kHeight * level);
  }
};

}  // namespace custody

#endif  // CORE_MERKLE_TILE_H_
