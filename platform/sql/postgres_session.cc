#include "platform/sql/postgres_session.h"

#include <poll.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <ranges>
#include <utility>

#include "core/base/instant.h"
#include "core/text/unicode.h"
#include "platform/config/endpoint.h"
#include "platform/sql/postgres_array.h"

namespace custody {
namespace {

// A little longer than the server's own statement_timeout.
constexpr std::chrono::seconds kPatience(12);

// The first columns are checked. Setting synchronous_commit keeps a later
// reload from weakening it. A replica that stalls or vanishes in a transaction
// must not keep the others out; transaction_timeout came with PostgreSQL 17.
// Plans are kept, and one that was made for an empty table would go on scanning
// it.
constexpr std::string_view kSetUp = R"(
  SELECT current_setting('fsync'), current_setting('full_page_writes'),
    commits, current_setting('synchronous_standby_names'),
    (SELECT count(*) FROM pg_stat_replication),
    set_config('synchronous_commit', replace(commits, 'local', 'on'), false),
    set_config('search_path', $1, false),
    (SELECT count(set_config(name, value, false)) FROM (VALUES
      ('statement_timeout', '10s'),
      ('idle_in_transaction_session_timeout', '5s'),
      ('transaction_timeout', '11s'),
      ('tcp_keepalives_idle', '5'), ('tcp_keepalives_interval', '2'),
      ('tcp_keepalives_count', '3'), ('tcp_user_timeout', '11000'),
      ('client_min_messages', 'warning'),
      ('plan_cache_mode', 'force_generic_plan'),
      ('enable_seqscan', 'off'), ('jit', 'off')) AS wanted(name, value)
      WHERE current_setting(name, true) IS NOT NULL)
  FROM current_setting('synchronous_commit') AS commits)";

std::string FirstLine(const char* message) {
  const std::string_view text = message != nullptr ? message : "";
  return Printable(text.substr(0, text.find('\n')));
}

bool IsLocal(std::string_view hosts) {
  return std::ranges::all_of(std::views::split(hosts, ','), [](auto piece) {
    const std::string host(piece.begin(), piece.end());
    return host.starts_with('/') || host.starts_with('@') || host == "::1" ||
           HostPort{.host = host}.IsLoopback();
  });
}

// libpq would settle for no encryption, or for any certificate. Returns the
// sslmode to use unless the URL gives one, or "" for libpq's own.
Result<std::string> CheckUrl(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(url.c_str(), nullptr), &PQconninfoFree);
  const auto value_of = [&](std::string_view keyword) -> std::string_view {
    for (const PQconninfoOption* option = options.get();
         option->keyword != nullptr; ++option) {
      if (option->keyword == keyword && option->val != nullptr) {
        return option->val;
      }
    }
    return "";
  };
  // Part of a password that is not encoded ends up in one of these, which
  // libpq's errors would then quote.
  if (options == nullptr ||
      value_of("host").find('@', 1) != std::string_view::npos ||
      value_of("dbname").contains('@') ||
      value_of("port").find_first_not_of("0123456789,") !=
          std::string_view::npos) {
    return Fail(
        "it is not a PostgreSQL URL such as "
        "postgresql://USER:PASSWORD@HOST/DATABASE, "
        "with any punctuation in the password percent-encoded");
  }
  const auto setting = [&](std::string_view keyword, const char* variable) {
    const char* fallback = std::getenv(variable);
    return value_of(keyword).empty() && fallback != nullptr ? fallback
                                                            : value_of(keyword);
  };
  const bool is_local = IsLocal(setting("host", "PGHOST")) &&
                        IsLocal(setting("hostaddr", "PGHOSTADDR")) &&
                        setting("service", "PGSERVICE").empty();
  return is_local || std::getenv("PGSSLMODE") != nullptr ? "" : "verify-full";
}

Database::Rows RowsOf(const PGresult* answer) {
  Database::Rows rows(PQntuples(answer));
  for (int i = 0; Database::Row& row : rows) {
    for (int column = 0; column < PQnfields(answer); ++column) {
      const std::string_view cell(PQgetvalue(answer, i, column),
                                  PQgetlength(answer, i, column));
      if (int64_t number = 0;
          PQftype(answer, column) == PostgresArray::kBigint &&
          cell.size() == sizeof number) {
        std::memcpy(&number, cell.data(), sizeof number);
        row.push_back(std::to_string(std::byteswap(number)));
      } else {
        row.emplace_back(cell);
      }
    }
    ++i;
  }
  return rows;
}

}  // namespace

Result<std::unique_ptr<PostgresSession>> PostgresSession::Connect(
    const std::string& url, std::string_view schema) {
  ASSIGN_OR_RETURN(const std::string ssl_mode, CheckUrl(url));
  // The URL overrides what comes before it. SQL_ASCII means "do not convert".
  const std::pair<const char*, const char*> options[] = {
      {"connect_timeout", "5"},
      {"fallback_application_name", "agent-custody"},
      {"sslmode", ssl_mode.c_str()},
      {"dbname", url.c_str()},
      {"target_session_attrs", "read-write"},
      {"client_encoding", "SQL_ASCII"},
      {nullptr, nullptr}};
  std::unique_ptr<PostgresSession> session(
      new PostgresSession(PQconnectdbParams(
          std::ranges::to<std::vector>(options | std::views::keys).data(),
          std::ranges::to<std::vector>(options | std::views::values).data(),
          /*expand_dbname=*/1)));
  RETURN_IF_ERROR(session->SetUp(schema));
  return session;
}

Status PostgresSession::SetUp(std::string_view schema) {
  PGconn* const connection = connection_.get();
  if (PQstatus(connection) != CONNECTION_OK ||
      PQsetnonblocking(connection, 1) != 0 ||
      PQenterPipelineMode(connection) != 1) {
    return Failure();
  }
  // A commit whose wait for a standby is cut short succeeds, with only a
  // warning.
  PQsetNoticeReceiver(
      connection,
      [](void* self, const PGresult* notice) {
        const char* source =
            PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION);
        if (source == nullptr ||
            !std::string_view(source).starts_with("SyncRep")) {
          return;
        }
        static_cast<PostgresSession*>(self)->warning_ =
            FirstLine(PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY));
      },
      this);
  RETURN_IF_ERROR(Send(kSetUp, {schema}));
  ASSIGN_OR_RETURN(const auto answers, Receive());
  const Database::Row& row = answers[0][0];
  const bool has_synchronous_standby = !row[3].empty();
  const char* unsafe = nullptr;
  if (row[0] != "on") {
    unsafe = "fsync";
  } else if (row[1] != "on") {
    unsafe = "full_page_writes";
  } else if (row[2] == "off" ||
             (row[2] == "local" && has_synchronous_standby)) {
    unsafe = "synchronous_commit";
  }
  if (unsafe != nullptr) {
    return Fail(
        "the server could lose a commit, and with it the record that something "
        "happened; set {} = on",
        unsafe);
  }
  has_only_lagging_standbys_ =
      IntegerIn(row[4]) > 0 && !has_synchronous_standby;
  return {};
}

// The server says nothing unasked, but for its last words.
bool PostgresSession::IsOpen() {
  pollfd socket{.fd = PQsocket(connection_.get()), .events = POLLIN};
  return PQstatus(connection_.get()) == CONNECTION_OK &&
         poll(&socket, 1, 0) == 0;
}

Status PostgresSession::Send(std::string_view sql,
                             Database::Parameters parameters) {
  const auto [entry, is_new] =
      prepared_.try_emplace(sql, std::to_string(prepared_.size()));
  const char* const name = entry->second.c_str();
  if (is_new) {
    if (PQsendPrepare(connection_.get(), name, std::string(sql).c_str(), 0,
                      nullptr) != 1) {
      return Failure();
    }
    is_statement_.push_back(false);
  }
  // Strings go as bytes, and numbers as text, which fits a column of any width.
  std::vector<std::string> digits;
  digits.reserve(parameters.size());
  std::vector<const char*> values;
  std::vector<int> lengths;
  std::vector<int> is_binary;
  for (const Database::Parameter& parameter : parameters) {
    const auto* text = std::get_if<std::string_view>(&parameter);
    const std::string_view value =
        text != nullptr
            ? *text
            : digits.emplace_back(std::to_string(std::get<int64_t>(parameter)));
    values.push_back(value.empty() ? "" : value.data());
    lengths.push_back(static_cast<int>(value.size()));
    is_binary.push_back(text != nullptr ? 1 : 0);
  }
  if (PQsendQueryPrepared(connection_.get(), name,
                          static_cast<int>(values.size()), values.data(),
                          lengths.data(), is_binary.data(),
                          /*resultFormat=*/1) != 1) {
    return Failure();
  }
  is_statement_.push_back(true);
  return {};
}

Result<PostgresSession::Answer> PostgresSession::NextAnswer(Deadline deadline) {
  PGconn* const connection = connection_.get();
  while (PQisBusy(connection) == 1) {
    const int unsent = PQflush(connection);
    if (unsent < 0) return Failure();
    // Flushing may have read the answer.
    if (PQisBusy(connection) != 1) break;
    const auto left = std::chrono::ceil<Duration>(
        deadline - std::chrono::steady_clock::now());
    pollfd socket{
        .fd = PQsocket(connection),
        .events = static_cast<int16_t>(unsent > 0 ? POLLIN | POLLOUT : POLLIN)};
    if (left <= Duration(0) ||
        poll(&socket, 1, static_cast<int>(left.count())) == 0) {
      return Fail(ErrorCode::kUnavailable, "no answer within {} seconds",
                  kPatience.count());
    }
    if (PQconsumeInput(connection) != 1) return Failure();
  }
  return Answer(PQgetResult(connection), &PQclear);
}

Result<std::vector<Database::Rows>> PostgresSession::Receive() {
  if (PQpipelineSync(connection_.get()) != 1) return Failure();
  const Deadline deadline = std::chrono::steady_clock::now() + kPatience;
  std::vector<Database::Rows> results;
  for (const bool is_statement : std::exchange(is_statement_, {})) {
    ASSIGN_OR_RETURN(const Answer answer, NextAnswer(deadline));
    const ExecStatusType status = PQresultStatus(answer.get());
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
      // The lines after the first may quote a row.
      const char* cause =
          PQresultErrorField(answer.get(), PG_DIAG_MESSAGE_PRIMARY);
      return cause != nullptr
                 ? Fail(ErrorCode::kUnavailable, "{}", FirstLine(cause))
                 : Failure();
    }
    if (is_statement) results.push_back(RowsOf(answer.get()));
    RETURN_IF_ERROR(NextAnswer(deadline));  // The null that ends each command.
  }
  ASSIGN_OR_RETURN(const Answer end, NextAnswer(deadline));
  if (PQresultStatus(end.get()) != PGRES_PIPELINE_SYNC) return Failure();
  if (warning_) return Fail(ErrorCode::kUnavailable, "{}", *warning_);
  return results;
}

std::unexpected<Error> PostgresSession::Failure() const {
  const std::string cause = FirstLine(PQerrorMessage(connection_.get()));
  return Fail(
      ErrorCode::kUnavailable, "{}{}", cause,
      cause.contains("certificate") || cause.contains("SSL was required")
          ? "; beyond loopback the default is sslmode=verify-full, so give the "
            "URL sslrootcert=FILE or another sslmode"
          : "");
}

}  // namespace custody
