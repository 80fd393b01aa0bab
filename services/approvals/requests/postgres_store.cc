#include <ranges>
#include <utility>

#include "core/crypto/private_key.h"
#include "core/json/parse.h"
#include "core/json/write.h"
#include "platform/sql/postgres_array.h"
#include "platform/sql/transactions.h"
#include "services/approvals/requests/store.h"

namespace custody {
namespace {

using Lock = Database::Lock;

// Times are milliseconds since 1970. `open_until` is NULL unless the request is
// open, and `ended_at` unless it has been.
const Schema& RequestsSchema() {
  static const Schema schema{
      .name = "requests",
      .migrations =
          {{R"(CREATE TABLE state (secret TEXT NOT NULL, version BIGINT NOT NULL))",
            R"(CREATE TABLE requests (key TEXT PRIMARY KEY, agent TEXT NOT NULL, open_until BIGINT,
                           ended_at BIGINT, changed_at BIGINT NOT NULL, record BYTEA NOT NULL))",
            "CREATE INDEX ON requests (agent) WHERE open_until IS NOT NULL",
            "CREATE INDEX ON requests (ended_at) WHERE ended_at IS NOT NULL",
            "CREATE INDEX ON requests (changed_at)"}},
      .if_lost =
          "Approvers' denials would be forgotten, so restore it. If it is "
          "lost, wait until every approval issued so far has expired"};
  return schema;
}

Result<Request> RequestIn(const std::string& cell) {
  return json::Parse(cell).and_then(Request::FromJson);
}

Result<Request> ReadRequest(Database& database, const std::string& key) {
  ASSIGN_OR_RETURN(
      const auto rows,
      database.Run("SELECT record FROM requests WHERE key = $1", {key}));
  return rows.empty() ? Request() : RequestIn(rows[0][0]);
}

class PostgresRequests final : public RequestStore {
 public:
  PostgresRequests(Runtime runtime, std::string secret,
                   std::unique_ptr<Database> writer,
                   std::unique_ptr<Database> reader)
      : RequestStore(std::move(secret)),
        clock_(runtime.clock),
        writer_(*writer),
        writes_(runtime, "requests", std::move(writer)),
        reads_(runtime, "requests", std::move(reader)) {}

  Result<bool> HasRoom(std::string_view agent, const std::string& key,
                       size_t limit) override {
    ASSIGN_OR_RETURN(
        const auto rows,
        writer_.Run("SELECT count(*) FROM requests "
                    "WHERE agent = $1 AND key <> $2 AND open_until > $3",
                    {AgentKey(agent), key, Ago({})}));
    return std::cmp_less(IntegerIn(rows[0][0]), limit);
  }

  Task<Result<std::vector<std::string>>> OpenKeys() override {
    CO_ASSIGN_OR_RETURN(
        auto rows,
        co_await reads_.Query(
            "SELECT key FROM requests WHERE open_until IS NOT NULL"));
    std::vector<std::string> keys;
    keys.reserve(rows.size());
    for (Database::Row& row : rows) keys.push_back(std::move(row[0]));
    co_return keys;
  }

  // A page at a time, since a record may be large and checks share the
  // connection.
  Task<Status> ForEach(bool recent,
                       std::function<void(Result<Request>)> visit) override {
    constexpr size_t kPage = 64;
    CO_ASSIGN_OR_RETURN(
        const auto keys,
        co_await reads_.Query("SELECT key FROM requests "
                              "WHERE open_until IS NOT NULL OR ended_at > $1",
                              recent ? Ago(kListedFor) : INT64_MAX));
    for (const auto page : keys | std::views::chunk(kPage)) {
      PostgresArray wanted(PostgresArray::kText);
      for (const Database::Row& row : page) wanted.Add(row[0]);
      CO_ASSIGN_OR_RETURN(
          const auto rows,
          co_await reads_.Query(
              "SELECT record FROM requests WHERE key = ANY($1::text[])",
              wanted.view()));
      for (const Database::Row& row : rows) visit(RequestIn(row[0]));
    }
    co_return Status();
  }

  Task<Result<std::string>> Version() override {
    CO_ASSIGN_OR_RETURN(const auto rows,
                        co_await reads_.Query("SELECT version FROM state"));
    co_return rows.at(0)[0];
  }

  // In pieces, between which the other writers get their turn.
  Task<Status> Tidy() override {
    for (bool more = true; more;) {
      CO_RETURN_IF_ERROR(co_await writes_.Run(
          Lock::kExclusive, [&](Database& database) -> Status {
            ASSIGN_OR_RETURN(
                const auto removed,
                database.Run(
                    "DELETE FROM requests WHERE key IN (SELECT key FROM "
                    "requests WHERE changed_at < $1 LIMIT 1000) RETURNING key",
                    {Ago(kRememberedFor)}));
            more = !removed.empty();
            return {};
          }));
    }
    co_return Status();
  }

 private:
  int64_t Ago(Duration age) const {
    return (clock_.Now() - age).time_since_epoch().count();
  }

  Task<Result<Request>> Load(std::string key) override {
    Result<Request> request;
    CO_RETURN_IF_ERROR(
        co_await reads_.Run(Lock::kNone, [&](Database& database) {
          return StatusOf(request = ReadRequest(database, key));
        }));
    co_return request;
  }

  Task<Status> Apply(std::string key, Edit edit) override {
    co_return co_await writes_.Run(
        Lock::kExclusive, [&](Database& database) -> Status {
          ASSIGN_OR_RETURN(Request request, ReadRequest(database, key));
          const bool was_open = request.stage == Request::Stage::kOpen;
          ASSIGN_OR_RETURN(const bool changed, edit(request));
          if (!changed) return {};
          const bool is_open = request.stage == Request::Stage::kOpen;
          RETURN_IF_ERROR(database.Queue(
              "INSERT INTO requests VALUES ($1, $2, nullif($3::bigint, 0), "
              "nullif($4::bigint, 0), $5, $6) "
              "ON CONFLICT (key) DO UPDATE SET agent = excluded.agent, "
              "open_until = excluded.open_until, "
              "ended_at = coalesce(excluded.ended_at, requests.ended_at), "
              "changed_at = excluded.changed_at, record = excluded.record",
              {key, AgentKey(request.agent),
               is_open ? request.expires_at.time_since_epoch().count() : 0,
               was_open && !is_open ? Ago({}) : 0, Ago({}),
               json::Compact(request.ToJson())}));
          // No list shows a call that has only ever brought its own approval.
          return request.id.empty()
                     ? Status()
                     : database.Queue("UPDATE state SET version = version + 1");
        });
  }

  const Clock& clock_;
  Database& writer_;
  Transactions writes_;
  // Apart, so that checks do not wait for commits.
  Transactions reads_;
};

}  // namespace

Result<std::unique_ptr<RequestStore>> OpenPostgresRequests(
    Runtime runtime, const PostgresPlace& place) {
  std::string secret;
  const auto agree_on_secret = [&](Database& database) -> Status {
    RETURN_IF_ERROR(
        database.Queue("INSERT INTO state SELECT $1::text, 0 WHERE NOT EXISTS "
                       "(SELECT FROM state)",
                       {ToHex(RandomBytes(32))}));
    ASSIGN_OR_RETURN(const auto rows, database.Run("SELECT secret FROM state"));
    secret = rows.at(0)[0];
    return {};
  };
  ASSIGN_OR_RETURN(auto writer, OpenPostgres(runtime, place, RequestsSchema(),
                                             {.fill = agree_on_secret}));
  ASSIGN_OR_RETURN(auto reader, OpenPostgres(runtime, place, RequestsSchema(),
                                             {.allowed = false}));
  return std::make_unique<PostgresRequests>(
      runtime, std::move(secret), std::move(writer), std::move(reader));
}

}  // namespace custody
