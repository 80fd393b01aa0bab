#include "services/approvals/postgres_spent_ids.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "platform/async/group_commit.h"
#include "platform/markers/store_identity.h"
#include "platform/sql/postgres_array.h"

namespace custody {
namespace {

using Lock = Database::Lock;

// Times are milliseconds since 1970. A key is an approval's SpendKey.
const Schema& SpentSchema() {
  static const Schema schema{
      .name = "spent",
      .migrations = {{"CREATE TABLE spent (key BYTEA PRIMARY KEY, receipt_id "
                      "BYTEA NOT NULL, consumed_at BIGINT NOT NULL)",
                      "CREATE TABLE horizon (at BIGINT)",
                      "INSERT INTO horizon VALUES (NULL)"}},
      .if_lost =
          "A spent approval could run again, so restore it. If it is lost, run "
          "`agent-custody approvals prune --before now`"};
  return schema;
}

int64_t Milliseconds(Instant instant) {
  return instant.time_since_epoch().count();
}

std::optional<Instant> InstantIn(const std::string& cell) {
  return cell.empty() ? std::nullopt
                      : std::optional(Instant(Duration(IntegerIn(cell))));
}

using SpendRecord = std::pair<Hash, Spend>;

// Returns the keys that were not there before.
Result<Database::Rows> Insert(Database& database,
                              std::span<const SpendRecord> spends) {
  PostgresArray keys(PostgresArray::kBytea);
  PostgresArray receipt_ids(PostgresArray::kBytea);
  PostgresArray times(PostgresArray::kBigint);
  for (const auto& [key, spend] : spends) {
    keys.Add(key.view());
    receipt_ids.Add(spend.receipt_id);
    times.Add(Milliseconds(spend.consumed_at));
  }
  // In one order, so that two replicas cannot each wait for the other.
  return database.Run(
      "INSERT INTO spent "
      "SELECT * FROM unnest($1::bytea[], $2::bytea[], $3::bigint[]) "
      "ORDER BY 1 ON CONFLICT DO NOTHING RETURNING key",
      {keys.view(), receipt_ids.view(), times.view()});
}

Result<Instant> RaiseHorizon(Database& database, Instant horizon) {
  ASSIGN_OR_RETURN(
      const auto rows,
      database.Run("UPDATE horizon SET at = greatest(at, $1) RETURNING at",
                   {Milliseconds(horizon)}));
  return InstantIn(rows.at(0)[0]).value();
}

class PostgresSpentIds final : public SpentIds {
 public:
  PostgresSpentIds(Runtime runtime, std::unique_ptr<Database> writer,
                   std::unique_ptr<Database> reader)
      : writer_(std::move(writer)),
        reader_(std::move(reader)),
        commit_timer_(runtime.metrics.CommitTimer("spent")),
        claims_(
            runtime.loop, [this](auto batch) { CommitBatch(batch); },
            WaitsFor::kPeer),
        lookups_(
            runtime.loop, [this](auto batch) { LookUp(batch); },
            WaitsFor::kPeer) {}

  const std::string& id() const override { return writer_->store_id(); }

  Task<Health> CheckHealth() override {
    Claim nothing;
    co_await claims_.Join(nothing);
    co_return nothing.outcome ? Health::kWell : Health::kWaiting;
  }

  Task<Status> Consume(const VerifiedApproval& approval, Spend spend) override {
    Claim claim{.approval = &approval, .spend = std::move(spend)};
    co_await claims_.Join(claim);
    co_return claim.outcome;
  }

  Task<bool> SeemsSpent(std::string approval_id) override {
    const auto search = co_await Find(std::move(approval_id));
    co_return search && search->spend;
  }

  Task<Result<SpendSearch>> Find(std::string approval_id) override {
    Lookup lookup{.key = SpendKey(approval_id)};
    co_await lookups_.Join(lookup);
    co_return lookup.found;
  }

 private:
  struct Claim {
    const VerifiedApproval* approval = nullptr;  // Null for a health check.
    Spend spend;
    Status outcome;
  };
  struct Lookup {
    Hash key;
    Result<SpendSearch> found;
  };

  // Keeps the horizon where it is until the transaction ends. A failover to a
  // standby that lagged shows as the loss of what this process spent last.
  Result<std::optional<Instant>> HoldHorizon() {
    ASSIGN_OR_RETURN(
        const auto rows,
        writer_->Run("SELECT at, (SELECT count(*) FROM spent WHERE key = $1) "
                     "FROM horizon FOR SHARE",
                     {last_spent_ ? last_spent_->first.view() : ""}));
    const std::optional<Instant> horizon = InstantIn(rows.at(0)[0]);
    if (!last_spent_ || rows[0][1] == "1" ||
        horizon > last_spent_->second.consumed_at) {
      return horizon;
    }
    return Fail(ErrorCode::kUnavailable,
                "{} has lost approvals that were spent. Restore it, or run "
                "`agent-custody approvals prune --before now`",
                writer_->name());
  }

  Status Decide(std::span<Claim* const> batch,
                std::vector<SpendRecord>& spends) {
    ASSIGN_OR_RETURN(const auto horizon, HoldHorizon());
    std::map<std::string, Claim*> first_claims;
    for (Claim* claim : batch) {
      if (claim->approval == nullptr) continue;
      claim->outcome = CheckHorizon(claim->approval->issued_at(), horizon);
      if (!claim->outcome) continue;
      claim->outcome = AlreadyUsed(claim->approval->id());
      const Hash key = SpendKey(claim->approval->id());
      if (first_claims.emplace(key.view(), claim).second) {
        spends.emplace_back(key, claim->spend);
      }
    }
    if (spends.empty()) return {};
    ASSIGN_OR_RETURN(const auto inserted, Insert(*writer_, spends));
    for (const Database::Row& row : inserted) {
      first_claims.at(row[0])->outcome = {};
    }
    std::erase_if(spends, [&](const SpendRecord& spend) {
      return !first_claims.at(std::string(spend.first.view()))->outcome;
    });
    return {};
  }

  void CommitBatch(std::span<Claim* const> batch) {
    std::optional<Stopwatch> stopwatch;
    if (std::ranges::any_of(batch, &Claim::approval)) {
      stopwatch.emplace(commit_timer_);
    }
    std::vector<SpendRecord> spends;
    const Status committed =
        writer_->Transact(Lock::kNone, [&] { return Decide(batch, spends); });
    if (!committed) {
      LOG_EVERY_N_SEC(ERROR, 60)
          << "no approval can be spent: " << committed.error().message;
      for (Claim* claim : batch) claim->outcome = committed;
    } else if (!spends.empty()) {
      last_spent_ = spends.back();
    }
  }

  void LookUp(std::span<Lookup* const> batch) {
    PostgresArray keys(PostgresArray::kBytea);
    for (const Lookup* lookup : batch) keys.Add(lookup->key.view());
    const auto rows = reader_->Run(
        "SELECT (SELECT at FROM horizon), receipt_id, consumed_at "
        "FROM unnest($1::bytea[]) WITH ORDINALITY AS wanted(key, place) "
        "LEFT JOIN LATERAL "
        "(SELECT * FROM spent WHERE spent.key = wanted.key LIMIT 1) AS found "
        "ON true ORDER BY place",
        {keys.view()});
    for (size_t i = 0; Lookup* lookup : batch) {
      lookup->found = rows.transform([&](const Database::Rows& all) {
        const Database::Row& row = all.at(i++);
        return SpendSearch{.spend = InstantIn(row[2]).transform(
                               [&](Instant at) { return Spend{row[1], at}; }),
                           .horizon = InstantIn(row[0])};
      });
    }
  }

  const std::unique_ptr<Database> writer_;
  // Apart, so that checks do not wait for commits.
  const std::unique_ptr<Database> reader_;
  prometheus::Histogram& commit_timer_;
  std::optional<SpendRecord> last_spent_;
  GroupCommit<Claim> claims_;
  GroupCommit<Lookup> lookups_;
};

// The directory is sealed before it is read, and a process that uses it looks
// for the seal after it has made a marker. So no spend is missed.
Result<std::unique_ptr<Database>> TakeOver(Runtime runtime,
                                           const PostgresPlace& place,
                                           const std::string& directory) {
  using Move = StoreIdentity::Move;
  FileSystem& files = runtime.files;
  RETURN_IF_ERROR(
      InContext("with dbEnv, usedDir is the store to move from; remove it if "
                "there is none",
                files.Stamp(directory)));
  // Sealing cannot be undone, so first see that the store could be made.
  const auto trial = OpenPostgres(
      runtime, place, SpentSchema(), {.fill = [](Database&) -> Status {
        return Fail(ErrorCode::kAlreadyExists, "rolled back");
      }});
  if (!FailedWith(trial, ErrorCode::kAlreadyExists)) {
    RETURN_IF_ERROR(StatusOf(trial));
  }
  ASSIGN_OR_RETURN(
      const StoreIdentity identity,
      StoreIdentity::Change(files, directory, [](StoreIdentity& stored) {
        stored.move = std::max(stored.move, Move::kBegun);
      }));
  // What has been spent since is not in the directory.
  if (identity.move == Move::kDone) {
    return InContext(
        Format("{} was moved to a database", directory),
        OpenPostgres(runtime, place, SpentSchema(), {.allowed = false}));
  }
  ASSIGN_OR_RETURN(SpendList list, ListMarkers(files, directory, identity));
  std::vector<SpendRecord>& spends = list.spends;
  for (Spend& spend : spends | std::views::values) {
    if (spend.receipt_id.empty()) spend.consumed_at = runtime.clock.Now();
  }
  const auto copy = [&](Database& database) -> Status {
    if (identity.horizon) {
      RETURN_IF_ERROR(RaiseHorizon(database, *identity.horizon));
    }
    for (const auto batch : spends | std::views::chunk(kMaxBatchItems)) {
      RETURN_IF_ERROR(Insert(database, batch));
    }
    return {};
  };
  ASSIGN_OR_RETURN(auto database,
                   OpenPostgres(runtime, place, SpentSchema(),
                                {.id = identity.id, .fill = copy}));
  RETURN_IF_ERROR(StoreIdentity::Change(
      files, directory,
      [](StoreIdentity& stored) { stored.move = Move::kDone; }));
  LOG(INFO) << "moved " << spends.size() << " spent ids from " << directory
            << " to " << database->name();
  return database;
}

}  // namespace

Result<std::unique_ptr<SpentIds>> OpenPostgresSpentIds(
    Runtime runtime, const PostgresPlace& place,
    const std::optional<std::string>& used_dir) {
  ASSIGN_OR_RETURN(auto writer,
                   used_dir ? TakeOver(runtime, place, *used_dir)
                            : OpenPostgres(runtime, place, SpentSchema()));
  ASSIGN_OR_RETURN(auto reader, OpenPostgres(runtime, place, SpentSchema(),
                                             {.allowed = false}));
  return std::make_unique<PostgresSpentIds>(runtime, std::move(writer),
                                            std::move(reader));
}

Result<Pruning> PruneSpentIds(Runtime runtime, const PostgresPlace& place,
                              Instant horizon, bool dry_run, bool may_create) {
  Pruning done;
  // With the creation, so that no replica finds a new store without it.
  const auto raise = [&](Database& database) -> Status {
    ASSIGN_OR_RETURN(const auto rows,
                     database.Run("SELECT greatest(at, $1) FROM horizon",
                                  {Milliseconds(horizon)}));
    done.horizon = InstantIn(rows.at(0)[0]).value();
    return dry_run ? Status() : StatusOf(RaiseHorizon(database, horizon));
  };
  ASSIGN_OR_RETURN(
      const auto database,
      OpenPostgres(runtime, {.variable = place.variable}, SpentSchema(),
                   {.allowed = may_create && !dry_run, .fill = raise}));
  // A slice of the keys at a time keeps each statement short.
  for (int first_byte = 0; first_byte < 256; ++first_byte) {
    const std::string low(1, static_cast<char>(first_byte));
    const std::string high = low + std::string(sizeof(Hash), '\xff');
    ASSIGN_OR_RETURN(
        const auto rows,
        database->Run(
            "WITH removed AS (DELETE FROM spent "
            "WHERE key BETWEEN $1 AND $2 AND consumed_at < $3 AND $4 = 0) "
            "SELECT count(*) FILTER (WHERE consumed_at < $3), "
            "count(*) FILTER (WHERE consumed_at >= $3) "
            "FROM spent WHERE key BETWEEN $1 AND $2",
            {low, high, Milliseconds(done.horizon), int64_t{dry_run}}));
    done.removed += IntegerIn(rows[0][0]);
    done.kept += IntegerIn(rows[0][1]);
  }
  return done;
}

Result<SpendList> ListSpentIds(Runtime runtime, const PostgresPlace& place) {
  ASSIGN_OR_RETURN(const auto database,
                   OpenPostgres(runtime, {.variable = place.variable},
                                SpentSchema(), {.allowed = false}));
  SpendList list;
  for (std::string last;;) {
    ASSIGN_OR_RETURN(
        const auto rows,
        database->Run("SELECT key, receipt_id, consumed_at FROM spent "
                      "WHERE key > $1 ORDER BY key LIMIT 10000",
                      {last}));
    if (rows.empty()) break;
    for (const Database::Row& row : rows) {
      list.spends.emplace_back(Hash::FromBytes(row[0]).value_or(Hash()),
                               Spend{row[1], InstantIn(row[2]).value()});
    }
    last = rows.back()[0];
  }
  ASSIGN_OR_RETURN(const auto rows, database->Run("SELECT at FROM horizon"));
  list.horizon = InstantIn(rows.at(0)[0]);
  return list;
}

}  // namespace custody
