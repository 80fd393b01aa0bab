#include "core/merkle/tile.h"

#include <ranges>

#include "core/base/digits.h"
#include "core/base/format.h"

namespace custody {

std::optional<Tile> Tile::FromPath(std::string_view path) {
  constexpr uint8_t kMaxLevel = 7;
  constexpr uint64_t kMaxIndex = uint64_t{1} << 48;
  constexpr std::string_view kPartial = ".p/";
  Tile tile;
  std::string_view rest = path;
  if (const size_t mark = rest.find(kPartial); mark != std::string_view::npos) {
    tile.width =
        ParseDigits<uint8_t>(rest.substr(mark + kPartial.size())).value_or(0);
    rest = rest.substr(0, mark);
  }
  auto parts = rest | std::views::split('/') | std::views::drop(1);
  if (parts.empty()) return std::nullopt;
  const std::string_view level(parts.front());
  tile.entries = level == "entries";
  tile.level = std::min(ParseDigits<uint8_t>(level).value_or(0), kMaxLevel);
  for (const auto part : parts | std::views::drop(1)) {
    std::string_view digits(part);
    if (digits.starts_with('x')) digits.remove_prefix(1);
    tile.index = tile.index * 1000 + ParseDigits<uint16_t>(digits).value_or(0);
    if (tile.index > kMaxIndex) return std::nullopt;
  }
  if (tile.width == 0 || tile.ToPath() != path) return std::nullopt;
  return tile;
}

std::string Tile::ToPath() const {
  std::string groups = Format("{:03}", index % 1000);
  for (uint64_t rest = index / 1000; rest > 0; rest /= 1000) {
    groups.insert(0, Format("x{:03}/", rest % 1000));
  }
  return Format("tile/{}/{}{}", entries ? "entries" : std::to_string(level),
                groups, width == kFullWidth ? "" : Format(".p/{}", width));
}

}  // namespace custody
