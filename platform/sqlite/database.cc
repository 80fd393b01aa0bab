#include "platform/sqlite/database.h"

#include <sqlite3.h>

#include <filesystem>
#include <ranges>

#include "platform/files/files.h"

namespace custody {
namespace {

namespace fs = std::filesystem;

Status PrepareFile(const std::string& path) {
  FileSystem& files = RealFileSystem();
  const std::string directory = ParentOf(path);
  RETURN_IF_ERROR(CreateDirectories(files, directory, Access::kOwnerOnly));
  RETURN_IF_ERROR(Database::CheckDirectory(directory));
  std::error_code error;
  // SQLite would make it readable by all, and its side files likewise.
  if (FailedWith(files.KindOf(path), ErrorCode::kNotFound)) {
    const auto made =
        files.Open(path, OpenMode::kCreateNew, Access::kOwnerOnly);
    if (!FailedWith(made, ErrorCode::kAlreadyExists)) {
      RETURN_IF_ERROR(made.transform([](auto&) {}));
    }
    RETURN_IF_ERROR(files.SyncDirectory(directory));
  }
  if (files.KindOf(path) != FileKind::kRegular ||
      fs::hard_link_count(path, error) != 1) {
    return Fail("{} must be a regular file with no link to it", path);
  }
  return {};
}

}  // namespace

Status Database::CheckDirectory(const std::string& directory) {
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

Result<std::unique_ptr<Database>> Database::Open(const std::string& path) {
  RETURN_IF_ERROR(PrepareFile(path));
  std::unique_ptr<Database> database(new Database(path));
  // SQLite does not wait for its lock when it switches a new file to WAL.
  ASSIGN_OR_RETURN(
      const auto opening,
      RealFileSystem().Open(ParentOf(path), OpenMode::kRead, Access::kDefault));
  RETURN_IF_ERROR(opening->Lock());
  if (sqlite3_open_v2(fs::absolute(path).c_str(), &database->handle_,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                      nullptr) != SQLITE_OK) {
    return database->Failure();
  }
  sqlite3_busy_timeout(database->handle_, 10'000);
  RETURN_IF_ERROR(database->Run("PRAGMA journal_mode = WAL"));
  RETURN_IF_ERROR(database->Run("PRAGMA synchronous = FULL"));
  return database;
}

Database::~Database() {
  for (sqlite3_stmt* statement : statements_ | std::views::values) {
    sqlite3_finalize(statement);
  }
  sqlite3_close(handle_);
}

std::unexpected<Error> Database::Failure() const {
  return Fail(ErrorCode::kUnavailable, "{}: {}", path_,
              sqlite3_errmsg(handle_));
}

Result<std::vector<Database::Row>> Database::Run(
    std::string_view sql, std::initializer_list<Parameter> parameters) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr &&
      sqlite3_prepare_v2(handle_, sql.data(), static_cast<int>(sql.size()),
                         &statement, nullptr) != SQLITE_OK) {
    return Failure();
  }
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
  Result<std::vector<Row>> rows;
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

}  // namespace custody
