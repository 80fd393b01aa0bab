#include "services/translog/file_index.h"

#include <array>
#include <bit>
#include <memory>
#include <utility>

namespace custody {
namespace {

constexpr std::string_view kFormat = "agent-custody/log-index/1";

struct Block {
  std::array<LeafPlace, FileIndex::kLeavesPerBlock> places;
  Hash checksum;

  std::span<char> bytes() {
    return {reinterpret_cast<char*>(this), sizeof *this};
  }
  std::string_view body() {
    return std::string_view(bytes().first(sizeof places));
  }
};
static_assert(std::has_unique_object_representations_v<Block> &&
              std::endian::native == std::endian::little);

}  // namespace

Hash FileIndex::Checksum(uint64_t block, std::string_view places) const {
  return Sha256({Format("{} {} {}\n", kFormat, inode_, block), places});
}

uint64_t FileIndex::LikelySize() const {
  return files_.Stamp(path_).value_or(FileStamp()).size / sizeof(Block) *
         kLeavesPerBlock;
}

Status FileIndex::Load(const std::function<void(const LeafPlace&)>& visit) {
  RETURN_IF_ERROR(files_.Stamp(path_));
  ASSIGN_OR_RETURN(const auto file,
                   files_.Open(path_, OpenMode::kAppend, Access::kDefault));
  const auto block = std::make_unique<Block>();
  for (blocks_ = 0; file->Read(block->bytes()) == sizeof(Block) &&
                    block->checksum == Checksum(blocks_, block->body());
       ++blocks_) {
    for (const LeafPlace& place : block->places) visit(place);
  }
  return file->Truncate(blocks_ * sizeof(Block));
}

Status FileIndex::Extend(uint64_t size,
                         const std::function<LeafPlace(uint64_t)>& at) {
  const uint64_t wanted = size / kLeavesPerBlock;
  if (std::exchange(blocks_, wanted) >= wanted) return {};
  ASSIGN_OR_RETURN(const auto file,
                   files_.Open(path_, OpenMode::kAppend, Access::kDefault));
  ASSIGN_OR_RETURN(const FileStamp stamp, file->Stamp());
  uint64_t number = stamp.size / sizeof(Block);
  RETURN_IF_ERROR(file->Truncate(number * sizeof(Block)));
  const auto block = std::make_unique<Block>();
  for (; number < wanted; ++number) {
    uint64_t index = number * kLeavesPerBlock;
    for (LeafPlace& place : block->places) place = at(index++);
    block->checksum = Checksum(number, block->body());
    RETURN_IF_ERROR(file->Append(std::string_view(block->bytes())));
  }
  return {};
}

Status FileIndex::Clear() {
  blocks_ = 0;
  return files_.Remove(path_);
}

}  // namespace custody
