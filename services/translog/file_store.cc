#include "services/translog/file_store.h"

#include <absl/container/flat_hash_set.h>
#include <absl/log/log.h>

#include <deque>
#include <utility>

#include "platform/files/files.h"
#include "services/translog/file_index.h"

namespace custody {
namespace {

// Lets a set of leaves' indexes be searched by hash, without a second copy of
// each hash.
struct ByLeafHash {
  using is_transparent = void;

  std::string_view Of(uint64_t index) const { return tree->leaf(index).view(); }
  static std::string_view Of(const Hash& leaf) { return leaf.view(); }
  size_t operator()(const auto& key) const { return absl::HashOf(Of(key)); }
  bool operator()(const auto& a, const auto& b) const { return Of(a) == Of(b); }

  const MemoryTree* tree;
};

class FileStore final : public LogStore {
 public:
  FileStore(FileSystem& files, std::string path, std::unique_ptr<File> file,
            FileStamp opened)
      : files_(files),
        path_(std::move(path)),
        file_(std::move(file)),
        opened_(opened),
        index_(files, path_, opened.inode) {}

  Status Open() {
    RETURN_IF_ERROR(file_->Lock());
    ResumeFromIndex();
    file_->Unlock();
    return Exclusively([] { return Status(); });
  }

  uint64_t size() const override { return tree_.size(); }
  Result<Hash> Node(NodeId id) const override { return tree_.Node(id); }

  Status Exclusively(const std::function<Status()>& work) override {
    RETURN_IF_ERROR(file_->Lock());
    Status done = CatchUp().and_then(work);
    file_->Unlock();
    return done;
  }

  Status Add(const std::vector<LeafGroup>& groups) override {
    std::string lines;
    std::vector<LeafPlace> entries;
    for (const LeafGroup group : groups) {
      for (const Leaf& leaf : group) {
        entries.emplace_back(leaf.hash, end_ + lines.size());
        lines += leaf.ToLine();
        if (&leaf != &group.back()) lines += kGroupContinues;
        lines += '\n';
      }
    }
    if (lines.empty()) return {};
    added_bytes_ = lines.size();
    end_ += lines.size();
    for (const LeafPlace& entry : entries) Remember(entry);
    return UndoIfFailed(
        file_->Append(lines).and_then([&] { return file_->StartSync(); }));
  }

  Status Sync() override {
    // A writer that died may have left unsynced lines too.
    if (durable_end_ == end_) return {};
    RETURN_IF_ERROR(UndoIfFailed(file_->Sync()));
    durable_end_ = end_;
    added_bytes_ = 0;
    std::ignore = index_.Extend(size(), [this](uint64_t index) {
      return LeafPlace{tree_.leaf(index), offsets_[index]};
    });
    return {};
  }

  Result<std::optional<uint64_t>> Find(const Hash& leaf) const override {
    const auto found = indexes_.find(leaf);
    if (found == indexes_.end()) return std::nullopt;
    return *found;
  }

  Status Scan(uint64_t begin, uint64_t end,
              const std::function<void(Leaf)>& visit) override {
    if (begin >= end) return {};
    uint64_t index = begin;
    const Status scanned =
        ForEachLineFrom(offsets_[begin], [&](std::string_view line) -> Status {
          if (IsBlankLine(line)) return {};
          auto leaf = Leaf::FromLine(line);
          if (!leaf || leaf->hash != tree_.leaf(index)) return Changed(index);
          visit(*std::move(leaf));
          return ++index < end ? Status() : Fail("enough");
        });
    if (index == end) return {};
    return scanned ? Changed(index) : scanned;
  }

 private:
  std::unexpected<Error> Changed(uint64_t index) const {
    return Fail(ErrorCode::kUnavailable,
                "leaf {} of {} has been changed; restore the log from a copy",
                index, path_);
  }

  Status ForEachLineFrom(uint64_t offset,
                         const std::function<Status(std::string_view)>& visit) {
    RETURN_IF_ERROR(file_->Seek(offset));
    RETURN_IF_ERROR(ForEachLine(*file_, visit));
    return {};
  }

  // The index counts only if its last leaf is still where it says. Reading goes
  // on from the line after that.
  void ResumeFromIndex() {
    indexes_.reserve(index_.LikelySize());
    std::ignore =
        index_.Load([this](const LeafPlace& place) { Remember(place); });
    if (size() == 0) return;
    std::ignore = ForEachLineFrom(offsets_.back(), [&](std::string_view line) {
      const auto leaf = Leaf::FromLine(line);
      if (leaf && leaf->hash == tree_.leaf(size() - 1)) {
        end_ = offsets_.back() + line.size() + 1;
      }
      return Fail("enough");
    });
    if (end_ > 0) return;
    std::ignore = index_.Clear();
    tree_ = {};
    indexes_.clear();
    offsets_.clear();
  }

  uint64_t LineNumberAt(uint64_t offset) {
    uint64_t number = 0;
    uint64_t passed = 0;
    std::ignore = ForEachLineFrom(0, [&](std::string_view line) {
      ++number;
      passed += line.size() + 1;
      return passed <= offset ? Status() : Fail("enough");
    });
    return number;
  }

  void Remember(const LeafPlace& entry) {
    offsets_.push_back(entry.offset);
    tree_.Append(entry.hash);
    indexes_.insert(size() - 1);
  }

  // After a failed sync, other processes would take our lines for durable.
  Status UndoIfFailed(Status step) {
    if (!step) std::ignore = file_->Truncate(end_ - added_bytes_);
    return step;
  }

  Status CatchUp() {
    ASSIGN_OR_RETURN(const FileStamp now, files_.Stamp(path_));
    if (now.inode != opened_.inode || now.device != opened_.device ||
        now.size < end_) {
      return Fail(ErrorCode::kFailedPrecondition,
                  "{} was replaced or cut while in use; restore it and restart",
                  path_);
    }
    if (now.size == end_) return {};
    RETURN_IF_ERROR(ReadWholeGroups());
    return now.size == end_ ? Status() : SetAsideTornTail(now.size);
  }

  Status ReadWholeGroups() {
    std::vector<LeafPlace> group;
    uint64_t offset = end_;
    return ForEachLineFrom(end_, [&](std::string_view line) -> Status {
      const uint64_t start = std::exchange(offset, offset + line.size() + 1);
      if (!IsBlankLine(line)) {
        const auto leaf = Leaf::FromLine(line);
        if (!leaf) {
          return Fail("{}:{}: {}; restore the log from a copy", path_,
                      LineNumberAt(start), leaf.error().message);
        }
        group.emplace_back(leaf->hash, start);
        if (line.ends_with(kGroupContinues)) return {};
      } else if (!group.empty()) {
        return {};
      }
      for (const LeafPlace& entry : std::exchange(group, {})) Remember(entry);
      end_ = offset;
      return {};
    });
  }

  // Nobody signed the tail, but it is kept for whoever investigates the crash.
  Status SetAsideTornTail(uint64_t file_size) {
    std::string tail(file_size - end_, '\0');
    RETURN_IF_ERROR(file_->Seek(end_));
    ASSIGN_OR_RETURN(const size_t count, file_->Read(tail));
    const std::string torn_path = path_ + ".torn";
    ASSIGN_OR_RETURN(const auto torn, files_.Open(torn_path, OpenMode::kAppend,
                                                  Access::kOwnerOnly));
    RETURN_IF_ERROR(torn->Append(tail.substr(0, count)));
    RETURN_IF_ERROR(torn->Sync());
    LOG(WARNING) << "moved an unfinished append of " << count << " bytes to "
                 << torn_path;
    return file_->Truncate(end_);
  }

  FileSystem& files_;
  const std::string path_;
  const std::unique_ptr<File> file_;
  const FileStamp opened_;
  FileIndex index_;

  MemoryTree tree_;
  // Of the first leaf with each hash.
  absl::flat_hash_set<uint64_t, ByLeafHash, ByLeafHash> indexes_{
      0, ByLeafHash{&tree_}, ByLeafHash{&tree_}};
  std::deque<uint64_t> offsets_;

  uint64_t end_ = 0;  // Just after the last whole group.
  uint64_t durable_end_ = 0;
  uint64_t added_bytes_ = 0;  // By us, since the last sync.
};

}  // namespace

Result<std::unique_ptr<LogStore>> OpenFileStore(FileSystem& files,
                                                const std::string& path,
                                                OpenFor purpose) {
  RETURN_IF_ERROR(CheckWhole(files, path, purpose));
  RETURN_IF_ERROR(CreateDirectories(files, ParentOf(path), Access::kDefault));
  ASSIGN_OR_RETURN(auto file,
                   files.Open(path, OpenMode::kAppend, Access::kDefault));
  RETURN_IF_ERROR(files.SyncDirectory(ParentOf(path)));
  ASSIGN_OR_RETURN(const FileStamp opened, file->Stamp());
  auto store =
      std::make_unique<FileStore>(files, path, std::move(file), opened);
  RETURN_IF_ERROR(store->Open());
  return store;
}

}  // namespace custody
