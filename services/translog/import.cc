#include "services/translog/import.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "platform/async/group_commit.h"
#include "platform/files/evidence_files.h"
#include "platform/files/files.h"

namespace custody {
namespace {

constexpr uint64_t kLeavesPerBatch = 8192;

class Importer {
 public:
  explicit Importer(LogStore& target) : target_(target) {}

  Status Take(Leaf leaf) {
    if (seen_.size() < target_.size()) {
      ASSIGN_OR_RETURN(const Hash own,
                       target_.Node({.level = 0, .index = seen_.size()}));
      seen_.Append(leaf.hash);
      if (own == leaf.hash) return {};
      return Fail("the two logs differ at leaf {}, so nothing was imported",
                  seen_.size() - 1);
    }
    seen_.Append(leaf.hash);
    batch_bytes_ += leaf.content ? leaf.content->size() : 0;
    batch_.push_back(std::move(leaf));
    const bool full =
        batch_.size() >= kLeavesPerBatch || batch_bytes_ >= kMaxBatchBytes;
    return full ? Flush() : Status();
  }

  Result<Imported> Finish() {
    RETURN_IF_ERROR(Flush());
    if (Prover(target_).StateAt(target_.size()) != seen_.State()) {
      return Fail("the source has {} leaves, and the target already has {}",
                  seen_.size(), target_.size());
    }
    return Imported{.added = added_, .tree = seen_.State()};
  }

 private:
  Status Flush() {
    const std::vector<Leaf> batch = std::exchange(batch_, {});
    batch_bytes_ = 0;
    added_ += batch.size();
    return target_.Exclusively([&]() -> Status {
      if (batch.empty()) return {};
      if (target_.size() + batch.size() != seen_.size()) {
        return Fail("something else is appending to the target; stop it first");
      }
      std::vector<LogStore::LeafGroup> groups;
      groups.reserve(batch.size());
      for (const Leaf& leaf : batch) groups.emplace_back(&leaf, 1);
      RETURN_IF_ERROR(target_.Add(groups));
      return target_.Sync();
    });
  }

  LogStore& target_;
  Frontier seen_;
  std::vector<Leaf> batch_;
  size_t batch_bytes_ = 0;
  uint64_t added_ = 0;
};

}  // namespace

LeafSource LeavesOfFile(FileSystem& files, std::string path, bool* is_torn) {
  return [&files, path = std::move(path), is_torn](const auto& visit) {
    return ForEachLeaf(files, path, visit).transform([is_torn](bool torn) {
      if (is_torn != nullptr) *is_torn = torn;
    });
  };
}

LeafSource LeavesOfStore(LogStore& store) {
  return [&store](const auto& visit) -> Status {
    for (uint64_t index = 0; index < store.size(); ++index) {
      Status visited;
      RETURN_IF_ERROR(store.Scan(index, index + 1, [&](Leaf leaf) {
        visited = visit(std::move(leaf));
      }));
      RETURN_IF_ERROR(visited);
    }
    return {};
  };
}

Result<Imported> Import(const LeafSource& source, LogStore& target,
                        FileSystem& files, const std::string& path,
                        bool hashes_only) {
  const std::string mark = ImportMarkOf(path);
  const bool was_whole = !files.Stamp(mark);
  const uint64_t size_before = target.size();
  RETURN_IF_ERROR(CreateFileIfMissing(files, mark, "", Access::kDefault));
  Importer importer(target);
  auto imported = source([&](Leaf leaf) {
                    if (hashes_only) leaf.content.reset();
                    return importer.Take(std::move(leaf));
                  }).and_then([&] { return importer.Finish(); });
  if (imported || (was_whole && target.size() == size_before)) {
    RETURN_IF_ERROR(files.Remove(mark));
    RETURN_IF_ERROR(files.SyncDirectory(ParentOf(mark)));
  }
  return imported;
}

}  // namespace custody
