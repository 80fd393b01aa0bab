#include "services/translog/rocks_store.h"

#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/options.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>

#include <bit>
#include <cstring>
#include <unordered_set>
#include <utility>

#include "platform/files/files.h"

namespace custody {
namespace {

constexpr std::string_view kFormatKey = "format";
constexpr std::string_view kFormat = "1";
constexpr std::string_view kSizeKey = "size";

// Big-endian, so that keys sort by number.
std::string Encode(uint64_t number) {
  static_assert(std::endian::native == std::endian::little);
  const auto bytes = std::bit_cast<std::array<char, 8>>(std::byteswap(number));
  return {bytes.begin(), bytes.end()};
}

std::string NodeKey(NodeId id) {
  return "N" + std::string(1, static_cast<char>(id.level)) + Encode(id.index);
}
std::string IndexKey(const Hash& leaf) {
  return std::string("I").append(leaf.view());
}
std::string ContentKey(uint64_t index) { return "C" + Encode(index); }

class RocksStore final : public LogStore {
 public:
  explicit RocksStore(std::string directory)
      : directory_(std::move(directory)) {}

  Status Open() {
    rocksdb::BlockBasedTableOptions table;
    table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
    rocksdb::Options options;
    options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
    options.create_if_missing = true;
    options.write_buffer_size = size_t{32} << 20;
    options.keep_log_file_num = 4;
    // The default drops whatever follows damage, leaves that we signed
    // included.
    options.wal_recovery_mode =
        rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
    RETURN_IF_ERROR(Checked(rocksdb::DB::Open(options, directory_, &db_)));

    ASSIGN_OR_RETURN(const auto format, Get(kFormatKey));
    if (format && *format != kFormat) {
      return Fail("{} has format {}, which needs a newer release", directory_,
                  *format);
    }
    if (!format) {
      const std::unique_ptr<rocksdb::Iterator> any(db_->NewIterator({}));
      any->SeekToFirst();
      if (any->Valid()) {
        return Fail("{} holds a database that is not a log", directory_);
      }
      rocksdb::WriteBatch batch;
      batch.Put(kFormatKey, kFormat);
      RETURN_IF_ERROR(Write(batch));
    }
    ASSIGN_OR_RETURN(const auto stored_size, GetNumber(kSizeKey));
    size_ = stored_size.value_or(0);
    ASSIGN_OR_RETURN(frontier_, Frontier::Of(*this));
    return {};
  }

  uint64_t size() const override { return size_; }

  Result<Hash> Node(NodeId id) const override {
    ASSIGN_OR_RETURN(const auto bytes, Get(NodeKey(id)));
    if (const auto hash = bytes.and_then(Hash::FromBytes)) return *hash;
    return Damaged();
  }

  // RocksDB's own lock keeps other processes out for as long as it is open.
  Status Exclusively(const std::function<Status()>& work) override {
    return work();
  }

  Status Add(const std::vector<LeafGroup>& groups) override {
    if (groups.empty()) return {};
    rocksdb::WriteBatch batch;
    Frontier extended = frontier_;
    std::unordered_set<Hash> added;
    for (const LeafGroup group : groups) {
      for (const Leaf& leaf : group) {
        const uint64_t index = extended.size();
        ASSIGN_OR_RETURN(const auto earlier, Find(leaf.hash));
        if (!earlier && added.insert(leaf.hash).second) {
          batch.Put(IndexKey(leaf.hash), Encode(index));
        }
        if (leaf.content) batch.Put(ContentKey(index), *leaf.content);
        extended.Append(leaf.hash, [&](NodeId id, const Hash& node) {
          batch.Put(NodeKey(id), node.view());
        });
      }
    }
    batch.Put(kSizeKey, Encode(extended.size()));
    RETURN_IF_ERROR(Write(batch));
    size_ = extended.size();
    frontier_ = std::move(extended);
    return {};
  }

  // Add has synced already.
  Status Sync() override { return {}; }

  Result<std::optional<uint64_t>> Find(const Hash& leaf) const override {
    return GetNumber(IndexKey(leaf));
  }

  Status Scan(uint64_t first_index,
              const std::function<void(Leaf)>& visit) override {
    for (uint64_t index = first_index; index < size_; ++index) {
      Leaf leaf;
      ASSIGN_OR_RETURN(leaf.hash, Node({.level = 0, .index = index}));
      ASSIGN_OR_RETURN(leaf.content, Get(ContentKey(index)));
      visit(std::move(leaf));
    }
    return {};
  }

 private:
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
    return Checked(db_->Write(durable, &batch));
  }

  Result<std::optional<std::string>> Get(std::string_view key) const {
    std::string value;
    const rocksdb::Status status = db_->Get({}, key, &value);
    if (status.IsNotFound()) return std::nullopt;
    RETURN_IF_ERROR(Checked(status));
    return value;
  }

  Result<std::optional<uint64_t>> GetNumber(std::string_view key) const {
    ASSIGN_OR_RETURN(const auto bytes, Get(key));
    if (!bytes) return std::nullopt;
    uint64_t number = 0;
    if (bytes->size() != sizeof number) return Damaged();
    std::memcpy(&number, bytes->data(), sizeof number);
    return std::byteswap(number);
  }

  const std::string directory_;
  std::unique_ptr<rocksdb::DB> db_;
  uint64_t size_ = 0;
  Frontier frontier_;
};

}  // namespace

Result<std::unique_ptr<LogStore>> OpenRocksStore(const std::string& directory) {
  RETURN_IF_ERROR(
      CreateDirectories(RealFileSystem(), directory, Access::kOwnerOnly));
  auto store = std::make_unique<RocksStore>(directory);
  RETURN_IF_ERROR(store->Open());
  return store;
}

}  // namespace custody
