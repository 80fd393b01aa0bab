#include "platform/sql/sqlite.h"

#include <sqlite3.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <map>
#include <ranges>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/log/log.h"
#include "core/base/instant.h"
#include "platform/files/files.h"

namespace custody {
namespace {

namespace fs = std::filesystem;

// For another process's lock.
constexpr Duration kPatience(10'000);

// Returns the file's stamp.
Result<FileStamp> PrepareFile(const std::string& path) {
  FileSystem& files = RealFileSystem();
  const std::string directory = ParentOf(path);
  // SQLite would make it readable by all, and its side files likewise.
  if (FailedWith(files.KindOf(path), ErrorCode::kNotFound)) {
    RETURN_IF_ERROR(files.Open(path, OpenMode::kCreateNew, Access::kOwnerOnly));
  }
  RETURN_IF_ERROR(files.SyncDirectory(directory));
  std::error_code error;
  if (files.KindOf(path) != FileKind::kRegular ||
      fs::hard_link_count(path, error) != 1) {
    return Fail("{} must be a regular file with no link to it", path);
  }
  return files.Stamp(path);
}

class Sqlite final : public Database {
 public:
  explicit Sqlite(std::string path) : path_(std::move(path)) {}

  ~Sqlite() override {
    for (sqlite3_stmt* statement : statements_ | std::views::values) {
      sqlite3_finalize(statement);
    }
    sqlite3_close(handle_);
  }

  Status Open(const Schema& schema) {
    const std::string directory = ParentOf(path_);
    RETURN_IF_ERROR(
        CreateDirectories(RealFileSystem(), directory, Access::kOwnerOnly));
    RETURN_IF_ERROR(CheckSqliteDirectory(directory));
    // SQLite does not wait for its lock when it switches a new file to WAL.
    ASSIGN_OR_RETURN(
        const auto opening,
        RealFileSystem().Open(directory, OpenMode::kRead, Access::kDefault));
    RETURN_IF_ERROR(opening->Lock());
    ASSIGN_OR_RETURN(opened_, PrepareFile(path_));
    if (sqlite3_open_v2(fs::absolute(path_).c_str(), &handle_,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        nullptr) != SQLITE_OK) {
      return Failure();
    }
    sqlite3_busy_timeout(handle_, static_cast<int>(kPatience.count()));
    RETURN_IF_ERROR(Run("PRAGMA journal_mode = WAL", {}));
    RETURN_IF_ERROR(Run("PRAGMA synchronous = EXTRA", {}));
    RETURN_IF_ERROR(EmptyWal());
    return Migrate(schema, {});
  }

  std::string name() const override { return path_; }
  bool healthy() const override { return !failed_; }

  Result<Rows> Run(std::string_view sql, Parameters parameters) override {
    ASSIGN_OR_RETURN(sqlite3_stmt* const statement, Prepare(sql));
    for (int index = 1; const Parameter& parameter : parameters) {
      const auto* text = std::get_if<std::string_view>(&parameter);
      const int bound =
          text != nullptr
              ? sqlite3_bind_text64(statement, index,
                                    text->empty() ? "" : text->data(),
                                    text->size(), SQLITE_STATIC, SQLITE_UTF8)
              : sqlite3_bind_int64(statement, index,
                                   std::get<int64_t>(parameter));
      if (bound != SQLITE_OK) return Failure();
      ++index;
    }
    Result<Rows> rows;
    int step = sqlite3_step(statement);
    for (; step == SQLITE_ROW; step = sqlite3_step(statement)) {
      Row& row = rows->emplace_back();
      for (int i = 0; i < sqlite3_column_count(statement); ++i) {
        const auto* text =
            static_cast<const char*>(sqlite3_column_blob(statement, i));
        row.emplace_back(text, text + sqlite3_column_bytes(statement, i));
      }
    }
    if (step != SQLITE_DONE) rows = Failure();
    sqlite3_reset(statement);
    return rows;
  }

 private:
  // After a failed sync the cache can hold frames that will never reach the
  // disk, and a power cut would then drop every later commit with them.
  Status EmptyWal() {
    const auto give_up = std::chrono::steady_clock::now() + kPatience;
    while (std::chrono::steady_clock::now() < give_up) {
      // Being blocked is no error to SQLite, but a 1 in the first column. It
      // waits for a transaction, but not for another checkpoint.
      ASSIGN_OR_RETURN(const Rows outcome,
                       Run("PRAGMA wal_checkpoint(TRUNCATE)", {}));
      if (outcome[0][0] == "0") return {};
      std::this_thread::sleep_for(Duration(10));
    }
    return Fail(ErrorCode::kUnavailable,
                "another program keeps a transaction open on {}; end it, and "
                "try again",
                path_);
  }

  Result<sqlite3_stmt*> Prepare(std::string_view sql) {
    sqlite3_stmt*& statement = statements_[sql];
    if (statement != nullptr) return statement;
    // SQLite would number $2 by where it first appears, and ?2 by its digits.
    std::string numbered(sql);
    std::ranges::replace(numbered, '$', '?');
    if (sqlite3_prepare_v2(handle_, numbered.c_str(), -1, &statement,
                           nullptr) != SQLITE_OK) {
      return Failure();
    }
    return statement;
  }

  Status Begin(Lock lock) override {
    // SQLite would go on writing to a file that has lost its name.
    if (failed_ || !RealFileSystem()
                        .Stamp(path_)
                        .value_or(FileStamp())
                        .IsSameFile(opened_)) {
      return Fail(ErrorCode::kUnavailable,
                  "{} has failed or been replaced; restart once it is restored",
                  path_);
    }
    return Queue(lock == Lock::kExclusive ? "BEGIN IMMEDIATE" : "BEGIN");
  }

  Status Commit() override {
    Status committed = Queue("COMMIT");
    if (!committed) {
      LOG(ERROR) << "the store takes no more writes until a restart: "
                 << committed.error().message;
      failed_ = true;
      // For the other processes, as in Open.
      RollBack();
      std::ignore = EmptyWal();
    }
    return committed;
  }

  void RollBack() override { std::ignore = Queue("ROLLBACK"); }

  Result<Rows> ListTables() override {
    return Run("SELECT name FROM sqlite_schema", {});
  }

  std::unexpected<Error> Failure() const {
    return Fail(ErrorCode::kUnavailable, "{}: {}", path_,
                sqlite3_errmsg(handle_));
  }

  const std::string path_;
  FileStamp opened_;
  sqlite3* handle_ = nullptr;
  std::map<std::string_view, sqlite3_stmt*> statements_;
  std::atomic<bool> failed_ = false;
};

}  // namespace

Status CheckSqliteDirectory(const std::string& directory) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(directory, error);
  if (!fs::is_directory(status) ||
      (status.permissions() & (fs::perms::group_all | fs::perms::others_all)) !=
          fs::perms::none) {
    return Fail(
        "{} must be a directory of mode 0700 and no symbolic link; give the "
        "database one of its own, which is made if it is missing",
        directory);
  }
  return {};
}

Result<std::unique_ptr<Database>> OpenSqlite(const std::string& path,
                                             const Schema& schema) {
  auto database = std::make_unique<Sqlite>(path);
  RETURN_IF_ERROR(database->Open(schema));
  return database;
}

}  // namespace custody
