#include "platform/sql/postgres.h"

#include <prometheus/counter.h>

#include <cstdlib>
#include <filesystem>
#include <utility>

#include "absl/log/log.h"
#include "core/crypto/hash.h"
#include "core/crypto/private_key.h"
#include "core/crypto/public_key.h"
#include "core/json/write.h"
#include "platform/config/secret.h"
#include "platform/files/files.h"
#include "platform/sql/postgres_session.h"

namespace custody {
namespace {

// Each transaction starts with one of these, and goes on only if it gives a
// row. The two settings can change under an open connection. The lock makes it
// wait for one that we gave up on, so those cannot pile up behind a lost
// standby.
#define CUSTODY_GUARD                                                          \
  "SELECT pg_advisory_xact_lock($3::bigint) FROM store WHERE id = $1 AND "     \
  "format = $2 AND "                                                           \
  "current_setting('fsync') = 'on' AND current_setting('full_page_writes') = " \
  "'on'"
constexpr std::string_view kGuard = CUSTODY_GUARD;
constexpr std::string_view kExclusiveGuard = CUSTODY_GUARD " FOR UPDATE";
#undef CUSTODY_GUARD

Result<std::string> UrlOf(const PostgresPlace& place) {
  return InContext("dbEnv or --db-env", ReadSecret(place.variable));
}

class Postgres final : public Database {
 public:
  Postgres(Metrics& metrics, std::string variable, std::string url,
           std::string_view store)
      : variable_(std::move(variable)),
        url_(std::move(url)),
        schema_(Format("custody_{}", store)),
        create_schema_("CREATE SCHEMA " + schema_),
        errors_(
            metrics.Counter("custody_database_errors_total",
                            "Failed connections and exchanges with PostgreSQL.",
                            {{"store", std::string(store)}})) {}

  Status Open(const Schema& schema, const Creation& creation) {
    RETURN_IF_ERROR(Migrate(schema, creation));
    LOG_IF_FIRST_N(WARNING, session_->has_only_lagging_standbys(), 1)
        << name()
        << ": no standby is synchronous, so a failover could let an approval "
           "run twice or fork the log; set synchronous_standby_names";
    return {};
  }

  std::string name() const override {
    return Format("{} in the database of {}", schema_, variable_);
  }

  Result<Rows> Run(std::string_view sql, Parameters parameters) override {
    if (!in_transaction_) {
      Result<Rows> rows;
      RETURN_IF_ERROR(Transact(
          Lock::kNone, [&] { return StatusOf(rows = Run(sql, parameters)); }));
      return rows;
    }
    RETURN_IF_ERROR(Queue(sql, parameters));
    return Receive();
  }

  Status Queue(std::string_view sql, Parameters parameters) override {
    if (session_ == nullptr) return std::unexpected(failure_);
    const Status sent = session_->Send(sql, parameters);
    return sent ? sent : Drop(sent.error());
  }

 private:
  Status Begin(Lock lock) override {
    if (session_ == nullptr || !session_->IsOpen()) {
      session_.reset();
      auto connected = PostgresSession::Connect(url_, schema_);
      if (!connected) return Drop(connected.error());
      session_ = *std::move(connected);
    }
    in_transaction_ = true;
    // The stores rely on each statement seeing what was committed before it.
    RETURN_IF_ERROR(Queue("BEGIN ISOLATION LEVEL READ COMMITTED", {}));
    // The store may not exist yet, so this lock stands in for its row's.
    if (store_id().empty()) {
      RETURN_IF_ERROR(
          Queue("SELECT set_config(name, '0', true) FROM pg_settings WHERE "
                "name = 'transaction_timeout'",
                {}));
      return Queue("SELECT pg_advisory_xact_lock(hashtext($1))", {schema_});
    }
    awaits_guard_ = true;
    return Queue(lock == Lock::kExclusive ? kExclusiveGuard : kGuard,
                 {store_id(), format(), own_lock_});
  }

  Status Commit() override {
    if (awaits_guard_) RETURN_IF_ERROR(Receive());
    RETURN_IF_ERROR(Run("COMMIT", {}));
    in_transaction_ = false;
    return {};
  }

  void RollBack() override {
    if (in_transaction_) std::ignore = Run("ROLLBACK", {});
    in_transaction_ = false;
  }

  Result<Rows> ListTables() override {
    // IF NOT EXISTS would need the right to create it.
    ASSIGN_OR_RETURN(
        const Rows found,
        Run("SELECT nspname FROM pg_namespace WHERE nspname = $1::text",
            {schema_}));
    if (found.empty()) RETURN_IF_ERROR(Run(create_schema_, {}));
    return Run("SELECT tablename FROM pg_tables WHERE schemaname = $1::text",
               {schema_});
  }

  // The rows of the last statement.
  Result<Rows> Receive() {
    if (session_ == nullptr) return std::unexpected(failure_);
    auto results = session_->Receive();
    if (!results) return Drop(results.error());
    if (std::exchange(awaits_guard_, false) && (*results)[1].empty()) {
      return Drop(
          {.message =
               "it is no longer the store that was opened, or a newer release "
               "has migrated it, or the server's settings have become unsafe"});
    }
    return std::move(results->back());
  }

  // Closing the connection ends its transaction, and no statement runs until
  // the next one begins.
  std::unexpected<Error> Drop(const Error& cause) {
    session_.reset();
    awaits_guard_ = false;
    errors_.Increment();
    failure_ = {.code = ErrorCode::kUnavailable,
                .message = Format("{}: {}", name(), cause.message),
                .reason = "DATABASE_UNAVAILABLE"};
    // From now on the error may reach an agent or a receipt, and libpq names
    // hosts and roles.
    if (!store_id().empty()) {
      LOG_EVERY_N_SEC(ERROR, 10) << failure_.message;
      if (cause.code == ErrorCode::kUnavailable) {
        failure_.message = Format("the database of {} is unavailable", schema_);
      }
    }
    return std::unexpected(failure_);
  }

  const std::string variable_;
  const std::string url_;
  const std::string schema_;
  const std::string create_schema_;
  const int64_t own_lock_ =
      static_cast<int64_t>(std::hash<std::string>()(RandomUuid()));
  prometheus::Counter& errors_;
  std::unique_ptr<PostgresSession> session_;
  Error failure_;
  bool in_transaction_ = false;
  bool awaits_guard_ = false;
};

}  // namespace

std::optional<PostgresPlace> PostgresPlace::Read(ConfigSection& section) {
  return section.OptionalString("dbEnv").transform([&](std::string variable) {
    std::error_code ignored;
    return PostgresPlace{
        .variable = std::move(variable),
        .owner = std::filesystem::absolute(section.file_path(), ignored)
                     .lexically_normal()};
  });
}

Result<std::string> PostgresPlace::StateDirectory() const {
  for (const auto& [name, below] :
       {std::pair("CUSTODY_STATE_DIR", ""),
        std::pair("XDG_STATE_HOME", "/agent-custody"),
        std::pair("HOME", "/.local/state/agent-custody")}) {
    if (const auto root = ReadSecret(name)) {
      return JoinPath(*root + below, ShortId(Sha256({owner}).Hex()));
    }
  }
  return Fail(
      "set CUSTODY_STATE_DIR to a directory that outlives this process");
}

Result<std::unique_ptr<Database>> OpenPostgres(Runtime runtime,
                                               const PostgresPlace& place,
                                               const Schema& schema,
                                               Database::Creation creation) {
  ASSIGN_OR_RETURN(std::string url, UrlOf(place));
  auto database = std::make_unique<Postgres>(runtime.metrics, place.variable,
                                             std::move(url), schema.name);
  if (place.owner.empty()) {
    RETURN_IF_ERROR(database->Open(schema, creation));
    return database;
  }
  FileSystem& files = runtime.files;
  ASSIGN_OR_RETURN(const std::string directory, place.StateDirectory());
  RETURN_IF_ERROR(
      InContext("CUSTODY_STATE_DIR must name a directory that can be written",
                CreateDirectories(files, directory, Access::kOwnerOnly)));
  const std::string note = JoinPath(directory, Format("{}-store", schema.name));
  const bool is_known = files.Stamp(note).has_value();
  creation.allowed &= !is_known;
  const Status opened = database->Open(schema, creation);
  if (!is_known || !FailedWith(opened, ErrorCode::kNotFound)) {
    RETURN_IF_ERROR(opened);
    ASSIGN_OR_RETURN(const bool is_same,
                     NoteStoreId(files, note, database->store_id()));
    if (is_same) return database;
  }
  return Fail("{} {}. {}, and delete {}", database->name(),
              opened ? "is not the store that was used before" : "has vanished",
              schema.if_lost, note);
}

Status CheckPostgres(const PostgresPlace& place) {
  ASSIGN_OR_RETURN(const std::string url, UrlOf(place));
  return StatusOf(PostgresSession::Connect(url, "public"));
}

}  // namespace custody
