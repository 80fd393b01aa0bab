#include "services/approvals/operations/local_operations.h"

#include <absl/log/log.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <utility>

#include "core/base/digits.h"
#include "core/crypto/private_key.h"
#include "core/json/write.h"
#include "platform/async/group_commit.h"
#include "platform/files/files.h"
#include "platform/sqlite/database.h"

namespace custody {
namespace {

constexpr std::string_view kSchema[] = {
    "CREATE TABLE store (format INTEGER NOT NULL, id TEXT NOT NULL)",
    "CREATE TABLE operations (sequence INTEGER PRIMARY KEY, id TEXT NOT NULL "
    "UNIQUE, "
    "open INTEGER NOT NULL, record TEXT NOT NULL, evidence TEXT NOT NULL)",
    "CREATE INDEX open_operations ON operations (sequence) WHERE open",
    "CREATE TABLE budget_days (budget TEXT, period TEXT, currency TEXT NOT "
    "NULL, "
    "held INTEGER NOT NULL, PRIMARY KEY (budget, period))"};

// Returns the store's id.
Result<std::string> CreateOrCheck(Database& database) {
  RETURN_IF_ERROR(database.Run("BEGIN IMMEDIATE"));
  ASSIGN_OR_RETURN(const auto tables,
                   database.Run("SELECT name FROM sqlite_schema"));
  if (tables.empty()) {
    for (const std::string_view statement : kSchema) {
      RETURN_IF_ERROR(database.Run(statement));
    }
    RETURN_IF_ERROR(
        database.Run("INSERT INTO store VALUES (1, ?)", {RandomUuid()}));
  }
  RETURN_IF_ERROR(database.Run("COMMIT"));
  const auto store = database.Run("SELECT id FROM store WHERE format = 1");
  if (store && store->size() == 1) return store->front().front();
  return Fail(
      "{} is not an operations store of format 1; it is another program's, or "
      "needs a newer release",
      database.path());
}

class LocalOperations final : public Operations {
 public:
  LocalOperations(Runtime runtime, std::unique_ptr<Database> database,
                  BudgetSettings settings)
      : clock_(runtime.clock),
        database_(std::move(database)),
        opened_(
            RealFileSystem().Stamp(database_->path()).value_or(FileStamp())),
        settings_(std::move(settings)),
        commit_timer_(runtime.metrics.CommitTimer("operations")),
        steps_(runtime.loop, [this, &loop = runtime.loop](auto batch) {
          // Another process may hold the database for a while.
          loop.WithHelpers([&] { RunBatch(batch); });
        }) {}

  Task<Result<BudgetSettings>> GetSettings() override { co_return settings_; }

  Task<Result<Operation>> Reserve(Operation operation,
                                  std::string store_id) override {
    if (!store_id.empty() && store_id != settings_.store_id) {
      co_return Fail(
          ErrorCode::kUnavailable,
          "the store of operations is not the one that the caller knows");
    }
    CO_RETURN_IF_ERROR(
        co_await Transact(/*writes=*/true, [&] { return Insert(operation); }));
    co_return operation;
  }

  Task<Status> Update(Operation operation) override {
    co_return co_await Transact(/*writes=*/true,
                                [&] { return Change(operation); });
  }

  Task<Result<Operation>> Get(std::string id) override {
    Operation found;
    CO_RETURN_IF_ERROR(co_await Transact(/*writes=*/false, [&]() -> Status {
      ASSIGN_OR_RETURN(found, Read(id));
      return {};
    }));
    co_return found;
  }

  Task<Result<std::vector<Operation>>> List(bool open_only,
                                            std::string after_id) override {
    static constexpr std::string_view kOpen =
        "SELECT record FROM operations WHERE open AND sequence > "
        "coalesce((SELECT sequence "
        "FROM operations WHERE id = ?), 0) ORDER BY sequence LIMIT ?";
    static constexpr std::string_view kAll =
        "SELECT record FROM operations WHERE sequence > coalesce((SELECT "
        "sequence "
        "FROM operations WHERE id = ?), 0) ORDER BY sequence LIMIT ?";
    std::vector<Operation> page;
    CO_RETURN_IF_ERROR(co_await Transact(/*writes=*/false, [&]() -> Status {
      ASSIGN_OR_RETURN(const auto rows,
                       database_->Run(open_only ? kOpen : kAll, {after_id, kPageSize}));
      for (const Database::Row& row : rows) {
        ASSIGN_OR_RETURN(page.emplace_back(), Operation::FromRecord(row[0], ""));
      }
      return {};
    }));
    co_return page;
  }

  bool healthy() const override { return !failed_; }

 private:
  // A step that is refused must have written nothing. One that fails with
  // kUnavailable undoes its whole batch.
  struct Step {
    bool writes;
    std::function<Status()> work;
    Status outcome;
  };

  Task<Status> Transact(bool writes, std::function<Status()> work) {
    Step step{.writes = writes, .work = std::move(work)};
    co_await steps_.Join(step);
    co_return step.outcome;
  }

  void RunBatch(std::span<Step* const> batch) {
    const Stopwatch stopwatch(commit_timer_);
    const Status committed = Commit(batch);
    if (committed) return;
    std::ignore = database_->Run("ROLLBACK");
    for (Step* step : batch) step->outcome = committed;
  }

  Status Commit(std::span<Step* const> batch) {
    // SQLite would go on writing to a file that has lost its name.
    if (failed_ || !RealFileSystem()
                        .Stamp(database_->path())
                        .value_or(FileStamp())
                        .IsSameFile(opened_)) {
      return Fail(ErrorCode::kUnavailable,
                  "{} has failed or been replaced; restart once it is restored",
                  database_->path());
    }
    const bool writes = std::ranges::any_of(batch, &Step::writes);
    RETURN_IF_ERROR(database_->Run(writes ? "BEGIN IMMEDIATE" : "BEGIN"));
    for (Step* step : batch) {
      step->outcome = step->work();
      if (FailedWith(step->outcome, ErrorCode::kUnavailable)) {
        return step->outcome;
      }
    }
    const auto committed = database_->Run("COMMIT");
    if (committed) return {};
    LOG(ERROR) << "no payment can be made until a restart: "
               << committed.error().message;
    failed_ = true;
    return std::unexpected(committed.error());
  }

  Result<Operation> Read(const std::string& id) {
    ASSIGN_OR_RETURN(
        const auto rows,
        database_->Run("SELECT record, evidence FROM operations WHERE id = ?",
                       {id}));
    if (rows.empty()) {
      return Fail(ErrorCode::kNotFound, "there is no operation with that id");
    }
    return Operation::FromRecord(rows[0][0], rows[0][1]);
  }

  Status CheckRoom(const Operation& operation) {
    const auto budget =
        std::ranges::find(settings_.budgets, operation.budget, &Budget::id);
    if (budget == settings_.budgets.end()) {
      return Fail("there is no budget {}", operation.budget);
    }
    if (operation.currency != budget->currency) {
      return Fail("the currency must be {}, as in budget {}", budget->currency,
                  budget->id);
    }
    if (operation.amount <= 0) {
      return Fail("the amount must be a positive integer in minor units");
    }
    ASSIGN_OR_RETURN(
        const auto first_day,
        database_->Run(
            "SELECT currency FROM budget_days WHERE budget = ? LIMIT 1",
            {budget->id}));
    if (!first_day.empty() && first_day[0][0] != budget->currency) {
      return Fail(
          "budget {} was used with {}; give another currency another id",
          budget->id, first_day[0][0]);
    }
    ASSIGN_OR_RETURN(
        const auto today,
        database_->Run(
            "SELECT held FROM budget_days WHERE budget = ? AND period = ?",
            {budget->id, operation.Period()}));
    const auto held = today.empty() ? 0 : ParseDigits<uint64_t>(today[0][0]);
    if (!held || std::cmp_greater(*held + operation.amount, budget->limit)) {
      return Fail("operation budget {} exceeded for {}", budget->id,
                  operation.Period());
    }
    return {};
  }

  Status Hold(const Operation& operation, int64_t amount) {
    RETURN_IF_ERROR(database_->Run(
        "INSERT INTO budget_days VALUES (?, ?, ?, ?4) ON CONFLICT DO UPDATE "
        "SET held = held + ?4",
        {operation.budget, operation.Period(), operation.currency, amount}));
    return {};
  }

  Status Insert(Operation& operation) {
    auto known = Read(operation.id);
    if (!FailedWith(known, ErrorCode::kNotFound)) {
      RETURN_IF_ERROR(known.and_then(
          std::bind_front(&Operation::CheckSameCall, &operation)));
      operation = *std::move(known);
      return {};
    }
    operation.created_at = clock_.Now();
    operation.revision = 1;
    operation.status = OperationStatus::kSubmitted;
    RETURN_IF_ERROR(CheckRoom(operation));
    RETURN_IF_ERROR(
        database_->Run("INSERT INTO operations (id, open, record, evidence) "
                       "VALUES (?, 1, ?, ?)",
                       {operation.id, json::Compact(operation.Record()),
                        json::Compact(operation.evidence)}));
    return Hold(operation, operation.amount);
  }

  Status Change(Operation& changed) {
    ASSIGN_OR_RETURN(Operation stored, Read(changed.id));
    if (stored.revision != changed.revision || IsFinal(stored.status)) {
      return Fail(ErrorCode::kFailedPrecondition,
                  "the operation has changed meanwhile");
    }
    ++stored.revision;
    stored.status = changed.status;
    stored.in_flight_until = changed.in_flight_until;
    stored.settled_by = changed.settled_by;
    stored.close_reason = changed.close_reason;
    RETURN_IF_ERROR(database_->Run(
        "UPDATE operations SET open = ?, record = ?, evidence = ? WHERE id = ?",
        {IsFinal(stored.status) ? 0 : 1, json::Compact(stored.Record()),
         json::Compact(changed.evidence), stored.id}));
    return stored.status == OperationStatus::kFailed
               ? Hold(stored, -stored.amount)
               : Status();
  }

  const Clock& clock_;
  const std::unique_ptr<Database> database_;
  const FileStamp opened_;
  const BudgetSettings settings_;
  prometheus::Histogram& commit_timer_;
  GroupCommit<Step> steps_;
  std::atomic<bool> failed_ = false;
};

}  // namespace

Result<std::unique_ptr<Operations>> OpenLocalOperations(
    Runtime runtime, OperationStoreConfig config) {
  ASSIGN_OR_RETURN(auto database, Database::Open(config.database));
  BudgetSettings settings{.budgets = std::move(config.budgets)};
  ASSIGN_OR_RETURN(settings.store_id, CreateOrCheck(*database));
  return std::make_unique<LocalOperations>(runtime, std::move(database),
                                           std::move(settings));
}

Result<std::string> PeekOperationStore(const std::string& database) {
  if (!RealFileSystem().Stamp(database)) {
    if (RealFileSystem().Stamp(ParentOf(database))) {
      RETURN_IF_ERROR(Database::CheckDirectory(ParentOf(database)));
    }
    return "";
  }
  ASSIGN_OR_RETURN(const auto opened, Database::Open(database));
  return CreateOrCheck(*opened);
}

}  // namespace custody
