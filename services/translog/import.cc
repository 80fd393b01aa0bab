#include "services/translog/import.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/text/plural.h"
#include "platform/async/group_commit.h"
#include "platform/files/evidence_files.h"
#include "platform/files/files.h"

namespace custody {
namespace {

constexpr uint64_t kLeavesPerBatch = 8192;

class Importer {
 public:
  // The target's leaves are compared by their root.
  Importer(LogStore& target, TreeState start)
      : target_(target), start_(start) {}

  bool has_written() const { return added_ > 0; }

  Status Take(Leaf leaf) {
    if (seen_.size() < start_.size) {
      seen_.Append(leaf.hash);
      if (seen_.size() < start_.size || seen_.State() == start_) return {};
      return Fail(
          "the two logs differ within their first {}, so nothing was "
          "imported",
          Counted(start_.size, "leaf", "leaves"));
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
    if (seen_.size() < start_.size) {
      return Fail("the source has {}, and the target already has {}",
                  Counted(seen_.size(), "leaf", "leaves"), start_.size);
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
  const TreeState start_;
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
    constexpr uint64_t kPage = 256;
    const uint64_t size = store.size();
    for (uint64_t first = 0; first < size; first += kPage) {
      std::vector<Leaf> page;
      RETURN_IF_ERROR(store.Exclusively([&] {
        return store.Scan(first, std::min(size, first + kPage),
                          [&](Leaf leaf) { page.push_back(std::move(leaf)); });
      }));
      for (Leaf& leaf : page) RETURN_IF_ERROR(visit(std::move(leaf)));
    }
    return {};
  };
}

Result<Imported> Import(const LeafSource& source, LogStore& target,
                        const ImportMark& mark, bool hashes_only) {
  TreeState start;
  RETURN_IF_ERROR(target.Exclusively([&]() -> Status {
    ASSIGN_OR_RETURN(start, Prover(target).StateAt(target.size()));
    return {};
  }));
  ASSIGN_OR_RETURN(const bool was_partial, mark(/*importing=*/true));
  Importer importer(target, start);
  auto imported = source([&](Leaf leaf) {
                    if (hashes_only) leaf.content.reset();
                    return importer.Take(std::move(leaf));
                  }).and_then([&] { return importer.Finish(); });
  if (imported || (!was_partial && !importer.has_written())) {
    RETURN_IF_ERROR(mark(/*importing=*/false));
  }
  return imported;
}

}  // namespace custody
