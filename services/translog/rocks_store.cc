#include "services/translog/rocks_store.h"

#include <absl/container/flat_hash_map.h>
#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>

#include <array>
#include <bit>
#include <cstring>
#include <filesystem>
#include <system_error>
#include <utility>

#include "core/crypto/private_key.h"
#include "platform/files/files.h"
#include "services/translog/write_budget.h"

namespace custody {
namespace {

constexpr std::string_view kFormatKey = "format";
constexpr std::string_view kFormat = "1";

constexpr size_t kMebibyte = size_t{1} << 20;
constexpr size_t kMaxUpperNodes = 100'000;

// Apart, because only the index has random keys. Compacting it then rewrites
// neither the tree nor the leaves' text.
enum Family : uint8_t { kTree, kIndex, kContent };

// Big-endian, so that keys sort by number.
std::string Encode(uint64_t number) {
  static_assert(std::endian::native == std::endian::little);
  const auto bytes = std::bit_cast<std::array<char, 8>>(std::byteswap(number));
  return {bytes.begin(), bytes.end()};
}

// Nodes sort in the order that they come to be: by the size of the tree that
// completes them, then by level. So files never overlap, and the lower nodes of
// a proof share a block.
std::string NodeKey(NodeId id) {
  return Encode((id.index + 1) << id.level) + static_cast<char>(id.level);
}

std::optional<uint64_t> Decode(std::string_view bytes) {
  uint64_t number = 0;
  if (bytes.size() != sizeof number) return std::nullopt;
  std::memcpy(&number, bytes.data(), sizeof number);
  return std::byteswap(number);
}

// All the logs of a process share one cache, which also holds the tables'
// indexes and filters. So memory follows neither their size nor their number.
rocksdb::ColumnFamilyOptions FamilyOptions(Family family) {
  static const auto cache = rocksdb::NewLRUCache(32 * kMebibyte, 2);
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = cache;
  table.cache_index_and_filter_blocks = true;
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  rocksdb::ColumnFamilyOptions options;
  options.compression = rocksdb::kNoCompression;
  options.arena_block_size = size_t{64} << 10;
  // What a start after a crash must replay.
  options.write_buffer_size = (family == kContent ? 16 : 8) * kMebibyte;
  if (family == kIndex) {
    table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
    table.partition_filters = true;
    options.memtable_whole_key_filtering = true;
    options.memtable_prefix_bloom_size_ratio = 0.02;
  }
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

rocksdb::DBOptions DatabaseOptions(bool create) {
  rocksdb::DBOptions options;
  options.create_if_missing = create;
  options.create_missing_column_families = true;
  options.max_total_wal_size = 128 * kMebibyte;
  options.max_open_files = 512;
  options.keep_log_file_num = 4;
  // Otherwise a missing *.log file would pass for leaves that were never added.
  options.track_and_verify_wals = true;
  // The default drops whatever follows damage, leaves that we signed included.
  options.wal_recovery_mode =
      rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  return options;
}

using NodeMap = absl::flat_hash_map<std::pair<int, uint64_t>, Hash>;

class RocksStore final : public LogStore {
 public:
  explicit RocksStore(std::string directory)
      : directory_(std::move(directory)) {}

  ~RocksStore() override {
    budget_.Leave(db_.get());
    if (has_written_) db_->Flush({}, families_).PermitUncheckedError();
    for (auto* family : families_) db_->DestroyColumnFamilyHandle(family);
  }

  Status Open(bool create) {
    const rocksdb::Status opened = rocksdb::DB::Open(
        DatabaseOptions(create), directory_,
        {{rocksdb::kDefaultColumnFamilyName, FamilyOptions(kTree)},
         {"index", FamilyOptions(kIndex)},
         {"content", FamilyOptions(kContent)}},
        &families_, &db_);
    if (opened.IsIOError() && opened.ToString().contains("/LOCK: ")) {
      return Fail(ErrorCode::kFailedPrecondition,
                  "another process has {} open; stop that first ({})",
                  directory_, opened.ToString());
    }
    RETURN_IF_ERROR(Checked(opened));
    const std::unique_ptr<rocksdb::Iterator> last(db_->NewIterator({}));
    last->SeekToLast();
    RETURN_IF_ERROR(Checked(last->status()));
    RETURN_IF_ERROR(CheckFormat(/*is_empty=*/!last->Valid()));
    if (last->Valid()) {
      const auto size =
          Decode(last->key().ToStringView().substr(0, sizeof size_));
      if (!size) return Damaged();
      size_ = *size;
    }
    ASSIGN_OR_RETURN(frontier_, Frontier::Of(*this));
    budget_.Join(db_.get(), families_);
    return {};
  }

  uint64_t size() const override { return size_; }

  Result<Hash> Node(NodeId id) const override {
    for (const NodeMap* held : {&nodes_, &upper_nodes_}) {
      if (const auto known = held->find(std::pair(id.level, id.index));
          known != held->end()) {
        return known->second;
      }
    }
    ASSIGN_OR_RETURN(const auto bytes, Get(kTree, NodeKey(id)));
    const auto hash = bytes.and_then(Hash::FromBytes);
    if (!hash) return Damaged();
    if (IsPeak(id)) nodes_.try_emplace({id.level, id.index}, *hash);
    if (IsUpper(id)) upper_nodes_.try_emplace({id.level, id.index}, *hash);
    return *hash;
  }

  // RocksDB's own lock keeps other processes out for as long as it is open.
  Status Exclusively(const std::function<Status()>& work) override {
    Status done = work();
    indexes_.clear();
    if (upper_nodes_.size() > kMaxUpperNodes) upper_nodes_.clear();
    absl::erase_if(nodes_, [this](const auto& node) {
      return !IsPeak({.level = node.first.first, .index = node.first.second});
    });
    return done;
  }

  Status Add(const std::vector<LeafGroup>& groups) override {
    if (groups.empty()) return {};
    rocksdb::WriteBatch batch;
    for (const LeafGroup group : groups) {
      for (const Leaf& leaf : group) RETURN_IF_ERROR(Put(leaf, batch));
    }
    size_ = frontier_.size();
    budget_.Spend(batch.GetDataSize());
    has_written_ = true;
    return Write(batch);
  }

  // Add has synced already.
  Status Sync() override { return {}; }

  Result<std::optional<uint64_t>> Find(const Hash& leaf) const override {
    if (const auto known = indexes_.find(leaf); known != indexes_.end()) {
      return known->second;
    }
    ASSIGN_OR_RETURN(const auto bytes, Get(kIndex, leaf.view()));
    const std::optional<uint64_t> index = bytes.and_then(Decode);
    if (bytes && !index) return Damaged();
    return indexes_[leaf] = index;
  }

  // Leaves lie close together, so a run is quicker walked than looked up.
  Status FetchNodes(std::span<const NodeId> ids) const override {
    if (ids.empty() || ids.front().level > 0) return {};
    const std::unique_ptr<rocksdb::Iterator> nodes(db_->NewIterator({}));
    nodes->Seek(NodeKey(ids.front()));
    for (const NodeId id : ids) {
      ASSIGN_OR_RETURN(const Hash hash, AdvanceToNode(*nodes, id));
      nodes_.try_emplace({id.level, id.index}, hash);
    }
    return {};
  }

  Status Scan(uint64_t begin, uint64_t end,
              const std::function<void(Leaf)>& visit) override {
    const std::unique_ptr<rocksdb::Iterator> nodes(db_->NewIterator({}));
    const std::unique_ptr<rocksdb::Iterator> contents(
        db_->NewIterator({}, families_[kContent]));
    nodes->Seek(NodeKey({.level = 0, .index = begin}));
    contents->Seek(Encode(begin));
    for (uint64_t index = begin; index < end; ++index) {
      ASSIGN_OR_RETURN(const Hash hash,
                       AdvanceToNode(*nodes, {.level = 0, .index = index}));
      ASSIGN_OR_RETURN(const auto content, Advance(*contents, Encode(index)));
      visit({.hash = hash, .content = std::optional<std::string>(content)});
    }
    return {};
  }

 private:
  Status CheckFormat(bool is_empty) {
    ASSIGN_OR_RETURN(const auto format, Get(kIndex, kFormatKey));
    if (format == kFormat) return {};
    if (format) {
      return Fail("{} has format {}, which needs a newer release", directory_,
                  *format);
    }
    if (!is_empty) {
      return Fail("{} holds a database that is not a log", directory_);
    }
    rocksdb::WriteBatch batch;
    batch.Put(families_[kIndex], kFormatKey, kFormat);
    return Write(batch);
  }

  Status Put(const Leaf& leaf, rocksdb::WriteBatch& batch) {
    const uint64_t index = frontier_.size();
    ASSIGN_OR_RETURN(const auto earlier, Find(leaf.hash));
    if (!earlier) {
      indexes_[leaf.hash] = index;
      batch.Put(families_[kIndex], leaf.hash.view(), Encode(index));
    }
    if (leaf.content) {
      batch.Put(families_[kContent], Encode(index), *leaf.content);
    }
    frontier_.Append(leaf.hash, [&](NodeId id, const Hash& node) {
      nodes_.try_emplace({id.level, id.index}, node);
      batch.Put(NodeKey(id), node.view());
    });
    return {};
  }

  // The top levels, which every proof of an old leaf passes through.
  bool IsUpper(NodeId id) const {
    return size_ >> id.level < kMaxUpperNodes / 2;
  }

  bool IsPeak(NodeId id) const {
    return id.index % 2 == 0 && id.index + 1 == size_ >> id.level;
  }

  Status Checked(const rocksdb::Status& status) const {
    if (status.ok()) return {};
    return Fail(ErrorCode::kUnavailable, "{}: {}", directory_,
                status.ToString());
  }

  std::unexpected<Error> Damaged() const {
    return Fail(ErrorCode::kUnavailable,
                "{} is damaged; restore it from a backup", directory_);
  }

  Status Write(rocksdb::WriteBatch& batch) {
    rocksdb::WriteOptions durable;
    durable.sync = true;
    durable.memtable_insert_hint_per_batch = true;
    return Checked(db_->Write(durable, &batch));
  }

  Result<std::optional<std::string>> Get(Family family,
                                         std::string_view key) const {
    std::string value;
    const rocksdb::Status status = db_->Get({}, families_[family], key, &value);
    if (status.IsNotFound()) return std::nullopt;
    RETURN_IF_ERROR(Checked(status));
    return value;
  }

  // The value at `key`, which lasts until the iterator next moves.
  Result<std::optional<std::string_view>> Advance(rocksdb::Iterator& iterator,
                                                  std::string_view key) const {
    while (iterator.Valid() && iterator.key().ToStringView() < key) {
      iterator.Next();
    }
    RETURN_IF_ERROR(Checked(iterator.status()));
    if (!iterator.Valid() || iterator.key() != key) return std::nullopt;
    return iterator.value().ToStringView();
  }

  Result<Hash> AdvanceToNode(rocksdb::Iterator& nodes, NodeId id) const {
    ASSIGN_OR_RETURN(const auto node, Advance(nodes, NodeKey(id)));
    const auto hash = node.and_then(Hash::FromBytes);
    if (!hash) return Damaged();
    return *hash;
  }

  const std::string directory_;
  WriteBudget& budget_ = WriteBudget::OfProcess();
  std::unique_ptr<rocksdb::DB> db_;
  std::vector<rocksdb::ColumnFamilyHandle*> families_;
  uint64_t size_ = 0;
  Frontier frontier_;
  bool has_written_ = false;

  // The tree's peaks, and what this batch has added or looked up. That is all
  // that its proofs need.
  mutable NodeMap nodes_;
  mutable absl::flat_hash_map<Hash, std::optional<uint64_t>> indexes_;

  mutable NodeMap upper_nodes_;
};

// Under another name, since one that a crash leaves half made never opens.
Status CreateEmpty(FileSystem& files, const std::string& directory) {
  const std::string stem = directory + "+new";
  const std::string draft = stem + ToHex(RandomBytes(4));
  RETURN_IF_ERROR(files.MakeDirectory(draft, Access::kOwnerOnly));
  RETURN_IF_ERROR(RocksStore(draft).Open(/*create=*/true));
  RETURN_IF_ERROR(files.Rename(draft, directory));
  // No other draft can take the name now, and no tenant's name has a plus.
  const std::string parent = ParentOf(directory);
  ASSIGN_OR_RETURN(const auto siblings, files.List(parent));
  for (const DirectoryEntry& sibling : siblings) {
    if (!sibling.name.starts_with(NameOf(stem))) continue;
    std::error_code ignored;
    std::filesystem::remove_all(JoinPath(parent, sibling.name), ignored);
  }
  return {};
}

}  // namespace

Result<std::unique_ptr<LogStore>> OpenRocksStore(const std::string& directory,
                                                 OpenFor purpose) {
  FileSystem& files = RealFileSystem();
  RETURN_IF_ERROR(
      CreateDirectories(files, ParentOf(directory), Access::kOwnerOnly));
  if (files.List(directory)
          .transform(&std::vector<DirectoryEntry>::empty)
          .value_or(true)) {
    RETURN_IF_ERROR(CreateEmpty(files, directory));
  }
  RETURN_IF_ERROR(files.SyncDirectory(ParentOf(directory)));
  auto store = std::make_unique<RocksStore>(directory);
  RETURN_IF_ERROR(store->Open(/*create=*/false));
  RETURN_IF_ERROR(CheckWhole(RealFileSystem(), directory, purpose));
  return store;
}

}  // namespace custody
