#include "services/approvals/operations/local_operations.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/base/digits.h"
#include "core/json/write.h"
#include "core/text/utf8.h"
#include "platform/files/files.h"
#include "platform/sql/sqlite.h"
#include "platform/sql/transactions.h"

namespace custody {
namespace {

using Lock = Database::Lock;

const Schema& OperationsSchema() {
  static const Schema schema{
      .name = "operations",
      .migrations =
          {{R"(CREATE TABLE operations (sequence BIGINT PRIMARY KEY, id TEXT NOT NULL UNIQUE,
             open BIGINT NOT NULL, record TEXT NOT NULL, evidence TEXT NOT NULL))",
            "CREATE INDEX open_operations ON operations (sequence) "
            "WHERE open = 1",
            R"(CREATE TABLE budget_days (budget TEXT, period TEXT, currency TEXT NOT NULL,
             held BIGINT NOT NULL, PRIMARY KEY (budget, period)))"}},
      .if_lost =
          "A retried payment would be sent again and today's budgets would "
          "start afresh, so restore it. If it is lost, wait until no agent can "
          "retry an earlier payment"};
  return schema;
}

// A database would refuse some text, and with it a whole batch.
Status CheckId(std::string_view id) {
  if (id.size() <= 128 && !id.contains('\0') && IsUtf8(id)) return {};
  return Fail("an operation's id must be text of at most 128 bytes");
}

class LocalOperations final : public Operations {
 public:
  LocalOperations(Runtime runtime, std::unique_ptr<Database> database,
                  std::vector<Budget> budgets)
      : clock_(runtime.clock),
        database_(database.get()),
        settings_{.budgets = std::move(budgets),
                  .store_id = database->store_id()},
        transactions_(runtime, "operations", std::move(database)) {}

  Task<Result<BudgetSettings>> GetSettings() override { co_return settings_; }

  Task<Result<Operation>> Reserve(Operation operation,
                                  std::string store_id) override {
    if (!store_id.empty() && store_id != settings_.store_id) {
      co_return Because(
          "STORE_MISMATCH",
          Fail(ErrorCode::kUnavailable,
               "the store of operations is not the one that the caller knows"));
    }
    CO_RETURN_IF_ERROR(co_await transactions_.Run(
        Lock::kExclusive, [&](Database&) { return Insert(operation); }));
    co_return operation;
  }

  Task<Status> Update(Operation operation) override {
    co_return co_await transactions_.Run(
        Lock::kExclusive, [&](Database&) { return Change(operation); });
  }

  Task<Result<Operation>> Get(std::string id) override {
    Operation found;
    CO_RETURN_IF_ERROR(
        co_await transactions_.Run(Lock::kNone, [&](Database&) -> Status {
          ASSIGN_OR_RETURN(found, Read(id));
          return {};
        }));
    co_return found;
  }

  Task<Result<std::vector<Operation>>> List(bool open_only,
                                            std::string after_id) override {
    static constexpr std::string_view kOpen =
        "SELECT record FROM operations WHERE open = 1 AND sequence > coalesce("
        "(SELECT sequence FROM operations WHERE id = $1), 0) "
        "ORDER BY sequence LIMIT $2";
    static constexpr std::string_view kAll =
        "SELECT record FROM operations WHERE sequence > coalesce("
        "(SELECT sequence FROM operations WHERE id = $1), 0) "
        "ORDER BY sequence LIMIT $2";
    CO_RETURN_IF_ERROR(CheckId(after_id));
    std::vector<Operation> page;
    CO_RETURN_IF_ERROR(
        co_await transactions_.Run(Lock::kNone, [&](Database&) -> Status {
          ASSIGN_OR_RETURN(
              const auto rows,
              database_->Run(open_only ? kOpen : kAll, {after_id, kPageSize}));
          for (const Database::Row& row : rows) {
            ASSIGN_OR_RETURN(page.emplace_back(),
                             Operation::FromRecord(row[0], ""));
          }
          return {};
        }));
    co_return page;
  }

  Task<Health> CheckHealth() override {
    if (!database_->healthy()) co_return Health::kBroken;
    const Status usable = co_await transactions_.Ping();
    co_return usable ? Health::kWell : Health::kWaiting;
  }

 private:
  Result<Operation> Read(const std::string& id) {
    RETURN_IF_ERROR(CheckId(id));
    ASSIGN_OR_RETURN(
        const auto rows,
        database_->Run("SELECT record, evidence FROM operations WHERE id = $1",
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
            "SELECT currency FROM budget_days WHERE budget = $1 LIMIT 1",
            {budget->id}));
    if (!first_day.empty() && first_day[0][0] != budget->currency) {
      return Fail(
          "budget {} was used with {}; give another currency another id",
          budget->id, first_day[0][0]);
    }
    ASSIGN_OR_RETURN(
        const auto today,
        database_->Run(
            "SELECT held FROM budget_days WHERE budget = $1 AND period = $2",
            {budget->id, operation.Period()}));
    const auto held = today.empty() ? 0 : ParseDigits<uint64_t>(today[0][0]);
    if (!held || std::cmp_greater(*held + operation.amount, budget->limit)) {
      return Fail("operation budget {} exceeded for {}", budget->id,
                  operation.Period());
    }
    return {};
  }

  Status Hold(const Operation& operation, int64_t amount) {
    return database_->Queue(
        "INSERT INTO budget_days VALUES ($1, $2, $3, $4) ON CONFLICT (budget, "
        "period) "
        "DO UPDATE SET held = budget_days.held + $4",
        {operation.budget, operation.Period(), operation.currency, amount});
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
    RETURN_IF_ERROR(database_->Queue(
        "INSERT INTO operations VALUES "
        "((SELECT coalesce(max(sequence), 0) + 1 FROM operations), "
        "$1, 1, $2, $3)",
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
    RETURN_IF_ERROR(database_->Queue(
        "UPDATE operations SET open = $1, record = $2, evidence = $3 "
        "WHERE id = $4",
        {IsFinal(stored.status) ? 0 : 1, json::Compact(stored.Record()),
         json::Compact(changed.evidence), stored.id}));
    return stored.status == OperationStatus::kFailed
               ? Hold(stored, -stored.amount)
               : Status();
  }

  const Clock& clock_;
  Database* const database_;  // For use inside a transaction.
  const BudgetSettings settings_;
  Transactions transactions_;
};

}  // namespace

Result<std::unique_ptr<Operations>> OpenLocalOperations(
    Runtime runtime, OperationStoreConfig config) {
  ASSIGN_OR_RETURN(
      auto database,
      config.postgres
          ? OpenPostgres(runtime, *config.postgres, OperationsSchema())
          : OpenSqlite(config.database.value(), OperationsSchema()));
  return std::make_unique<LocalOperations>(runtime, std::move(database),
                                           std::move(config.budgets));
}

Result<std::string> PeekOperationStore(const std::string& database) {
  if (!RealFileSystem().Stamp(database)) {
    if (RealFileSystem().Stamp(ParentOf(database))) {
      RETURN_IF_ERROR(CheckSqliteDirectory(ParentOf(database)));
    }
    return "";
  }
  ASSIGN_OR_RETURN(const auto opened, OpenSqlite(database, OperationsSchema()));
  return opened->store_id();
}

}  // namespace custody
