#include "services/translog/postgres_store.h"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <ranges>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/text/plural.h"
#include "platform/sql/postgres_array.h"
#include "services/translog/registry_tables.h"

namespace custody {
namespace {

using Lock = Database::Lock;

// A node is stored with the leaf that completes it, which is its last.
uint64_t RowOf(NodeId id) { return ((id.index + 1) << id.level) - 1; }

std::vector<NodeId> PeaksOf(uint64_t size) {
  std::vector<NodeId> peaks;
  for (int level = std::bit_width(size) - 1; level >= 0; --level) {
    if ((size >> level) % 2 == 1) {
      peaks.push_back({.level = level, .index = (size >> level) - 1});
    }
  }
  return peaks;
}

// Whoever holds the lock on a log's row in `logs` may extend it. A head leaves
// only after the commit, so two replicas never sign different trees of one
// size.
class PostgresStore final : public LogStore {
 public:
  PostgresStore(PostgresLogs::Connection& connection, std::string tenant,
                int64_t id, OpenFor purpose)
      : connection_(connection),
        database_(*connection.database),
        tenant_(std::move(tenant)),
        id_(id),
        purpose_(purpose) {}

  bool is_remote() const override { return true; }
  uint64_t size() const override { return size_; }

  Status Exclusively(const std::function<Status()>& work) override {
    const std::scoped_lock lock(connection_.mutex);
    Status done = database_.Transact(Lock::kNone,
                                     [&] { return CatchUp().and_then(work); });
    nodes_.clear();
    indexes_.clear();
    if (done) committed_ = frontier_;
    size_ = committed_.size();
    return done;
  }

  Result<Hash> Node(NodeId id) const override {
    RETURN_IF_ERROR(FetchNodes({&id, 1}));
    return nodes_.at({id.level, id.index});
  }

  Status FetchNodes(std::span<const NodeId> ids) const override {
    std::vector<NodeId> missing;
    PostgresArray rows(PostgresArray::kBigint);
    for (const NodeId id : ids) {
      if (nodes_.contains({id.level, id.index})) continue;
      missing.push_back(id);
      rows.Add(static_cast<int64_t>(RowOf(id)));
    }
    if (missing.empty()) return {};
    ASSIGN_OR_RETURN(const auto found,
                     database_.Run("SELECT (SELECT hash || nodes FROM leaves "
                                   "WHERE log = $1 AND position = wanted) "
                                   "FROM unnest($2::bigint[]) WITH ORDINALITY "
                                   "AS list(wanted, place) ORDER BY place",
                                   {id_, rows.view()}));
    for (size_t i = 0; const NodeId id : missing) {
      ASSIGN_OR_RETURN(const Hash node, HashAt(found.at(i++)[0], id.level));
      nodes_[{id.level, id.index}] = node;
    }
    return {};
  }

  Result<std::optional<uint64_t>> Find(const Hash& leaf) const override {
    RETURN_IF_ERROR(FetchIndexes({&leaf, 1}));
    return indexes_.at(leaf);
  }

  Status FetchIndexes(std::span<const Hash> leaves) const override {
    std::vector<Hash> missing;
    PostgresArray hashes(PostgresArray::kBytea);
    for (const Hash& leaf : leaves) {
      if (indexes_.contains(leaf)) continue;
      missing.push_back(leaf);
      hashes.Add(leaf.view());
    }
    if (missing.empty()) return {};
    // Adding 0 keeps the planner from walking the positions in order.
    ASSIGN_OR_RETURN(
        const auto found,
        database_.Run("SELECT (SELECT min(position + 0) FROM leaves "
                      "WHERE hash = wanted AND log + 0 = $1) "
                      "FROM unnest($2::bytea[]) WITH ORDINALITY "
                      "AS list(wanted, place) ORDER BY place",
                      {id_, hashes.view()}));
    for (size_t i = 0; const Hash& leaf : missing) {
      const std::string& index = found.at(i++)[0];
      indexes_[leaf] = index.empty()
                           ? std::nullopt
                           : std::optional<uint64_t>(IntegerIn(index));
    }
    return {};
  }

  Status Add(const std::vector<LeafGroup>& groups) override {
    if (groups.empty()) return {};
    const auto first = static_cast<int64_t>(size());
    PostgresArray hashes(PostgresArray::kBytea);
    PostgresArray upper_nodes(PostgresArray::kBytea);
    PostgresArray contents(PostgresArray::kBytea);
    for (const Leaf& leaf : groups | std::views::join) {
      if (const auto known = indexes_.find(leaf.hash);
          known != indexes_.end() && !known->second) {
        known->second = size();
      }
      std::string completed;
      frontier_.Append(leaf.hash, [&](NodeId id, const Hash& node) {
        nodes_[{id.level, id.index}] = node;
        if (id.level > 0) completed += node.view();
      });
      ++size_;
      hashes.Add(leaf.hash.view());
      upper_nodes.Add(completed);
      if (leaf.content) {
        contents.Add(*leaf.content);
      } else {
        contents.AddNull();
      }
    }
    RETURN_IF_ERROR(database_.Queue(
        "INSERT INTO leaves "
        "SELECT $1::bigint, $2::bigint + place - 1, hash, nodes, content "
        "FROM unnest($3::bytea[], $4::bytea[], $5::bytea[]) WITH ORDINALITY "
        "AS list(hash, nodes, content, place)",
        {id_, first, hashes.view(), upper_nodes.view(), contents.view()}));
    std::string peaks;
    for (const NodeId id : PeaksOf(size())) {
      peaks += nodes_.at({id.level, id.index}).view();
    }
    return database_.Queue(
        "UPDATE logs SET size = $2, peaks = $3 WHERE id = $1",
        {id_, static_cast<int64_t>(size()), peaks});
  }

  // The commit does it. Taking the lock is a write too, so even a batch that
  // only reads waits until the standbys have what it saw.
  Status Sync() override { return {}; }

  Status Scan(uint64_t begin, uint64_t end,
              const std::function<void(Leaf)>& visit) override {
    constexpr uint64_t kPage = 64;
    for (uint64_t first = begin; first < end; first += kPage) {
      const uint64_t count = std::min(kPage, end - first);
      ASSIGN_OR_RETURN(
          auto rows,
          database_.Run(
              "SELECT hash, content, length(content)::bigint FROM leaves "
              "WHERE log = $1 AND position >= $2 AND position < $3 "
              "ORDER BY position",
              {id_, static_cast<int64_t>(first),
               static_cast<int64_t>(first + count)}));
      if (rows.size() != count) return Damaged();
      for (Database::Row& row : rows) {
        ASSIGN_OR_RETURN(const Hash hash, HashAt(row[0], 0));
        visit({.hash = hash,
               .content = row[2].empty() ? std::nullopt
                                         : std::optional(std::move(row[1]))});
      }
    }
    return {};
  }

 private:
  std::unexpected<Error> Damaged() const {
    return Fail(
        ErrorCode::kUnavailable,
        "the log of tenant {} in {} is damaged; restore it from a backup",
        tenant_, database_.name());
  }

  Result<Hash> HashAt(std::string_view hashes, size_t place) const {
    if (hashes.size() < (place + 1) * sizeof(Hash)) return Damaged();
    return Hash::FromBytes(hashes.substr(place * sizeof(Hash), sizeof(Hash)))
        .value();
  }

  // Takes the lock, and takes in what other replicas have added.
  Status CatchUp() {
    ASSIGN_OR_RETURN(
        const auto rows,
        database_.Run(
            "SELECT size, peaks, importing FROM logs WHERE id = $1 FOR UPDATE",
            {id_}));
    if (rows.empty()) return Damaged();
    if (rows[0][2] == "1" && purpose_ == OpenFor::kUse) {
      return ImportUnfinished("tenant " + tenant_);
    }
    const uint64_t stored_size = IntegerIn(rows[0][0]);
    for (size_t place = 0; const NodeId id : PeaksOf(stored_size)) {
      ASSIGN_OR_RETURN(const Hash peak, HashAt(rows[0][1], place++));
      nodes_[{id.level, id.index}] = peak;
    }
    size_ = stored_size;
    ASSIGN_OR_RETURN(frontier_, Frontier::Of(*this));
    if (stored_size >= committed_.size()) {
      RETURN_IF_ERROR(FetchNodes(PeaksOf(committed_.size())));
      if (Prover(*this).StateAt(committed_.size()) == committed_.State()) {
        return {};
      }
    }
    return Fail(ErrorCode::kUnavailable,
                "{} no longer has the {} of tenant {} that this replica "
                "signed, as after a failover to a standby that lagged; going "
                "on would sign a second history",
                database_.name(), Counted(committed_.size(), "leaf", "leaves"),
                tenant_);
  }

  PostgresLogs::Connection& connection_;
  Database& database_;
  const std::string tenant_;
  const int64_t id_;
  const OpenFor purpose_;
  uint64_t size_ = 0;
  Frontier frontier_;
  Frontier committed_;
  // What this transaction has added or looked up.
  mutable std::map<std::pair<int, uint64_t>, Hash> nodes_;
  mutable std::unordered_map<Hash, std::optional<uint64_t>> indexes_;
};

}  // namespace

// `nodes` are the nodes above a leaf that it completes, lowest first. `peaks`
// repeats the roots of the tree's complete subtrees, largest first.
const Schema& LogSchema() {
  static const Schema schema = [] {
    Schema tables{
        .name = "log",
        .migrations = {std::ranges::to<std::vector>(kRegistryTables)},
        .if_lost =
            "This key would sign a second history, so restore it. To start "
            "afresh, use another key"};
    tables.migrations[0].append_range(std::initializer_list<std::string_view>{
        R"(CREATE TABLE logs (id BIGSERIAL PRIMARY KEY, tenant TEXT NOT NULL UNIQUE,
             size BIGINT NOT NULL DEFAULT 0, peaks BYTEA NOT NULL DEFAULT '', importing BIGINT NOT NULL DEFAULT 0))",
        R"(CREATE TABLE leaves (log BIGINT, position BIGINT, hash BYTEA NOT NULL, nodes BYTEA NOT NULL,
             content BYTEA, PRIMARY KEY (log, position)) WITH (toast_tuple_target = 8160))",
        "ALTER TABLE leaves ALTER content SET STORAGE EXTERNAL",
        "CREATE INDEX ON leaves (hash)",
        R"(CREATE TABLE checkpoints (tenant TEXT, size BIGINT, record TEXT NOT NULL, PRIMARY KEY (tenant, size)))"});
    return tables;
  }();
  return schema;
}

PostgresLogs::Connection& PostgresLogs::ConnectionOf(
    const std::string& tenant) {
  return connections_[std::hash<std::string>()(tenant) % connections_.size()];
}

Result<std::unique_ptr<LogStore>> PostgresLogs::Open(const std::string& tenant,
                                                     OpenFor purpose) {
  Connection& connection = ConnectionOf(tenant);
  std::unique_lock lock(connection.mutex);
  if (connection.database == nullptr) {
    ASSIGN_OR_RETURN(
        connection.database,
        OpenPostgres(runtime_, place_, LogSchema(), {.allowed = false}));
  }
  ASSIGN_OR_RETURN(
      const auto rows,
      connection.database->Run(
          "INSERT INTO logs (tenant) VALUES ($1) ON CONFLICT (tenant) "
          "DO UPDATE SET tenant = excluded.tenant RETURNING id",
          {tenant}));
  lock.unlock();
  auto store = std::make_unique<PostgresStore>(connection, tenant,
                                               IntegerIn(rows[0][0]), purpose);
  RETURN_IF_ERROR(store->Exclusively([] { return Status(); }));
  return store;
}

ImportMark PostgresLogs::MarkOf(const std::string& tenant) {
  return [&connection = ConnectionOf(tenant),
          tenant](bool importing) -> Result<bool> {
    const std::scoped_lock lock(connection.mutex);
    ASSIGN_OR_RETURN(
        const auto before,
        connection.database->Run(
            "UPDATE logs SET importing = $2 WHERE tenant = $1 RETURNING "
            "(SELECT importing FROM logs WHERE tenant = $1)",
            {tenant, int64_t{importing}}));
    return before.at(0)[0] == "1";
  };
}

}  // namespace custody
