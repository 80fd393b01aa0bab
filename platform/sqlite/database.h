#ifndef PLATFORM_SQLITE_DATABASE_H_
#define PLATFORM_SQLITE_DATABASE_H_

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/base/result.h"

struct sqlite3;
struct sqlite3_stmt;

namespace custody {

// An SQLite file that only its owner can read, in which every commit is synced.
// Processes on one machine may share it. Errors are kUnavailable, and name the
// file but no value. Not thread-safe.
class Database {
 public:
  using Parameter = std::variant<int64_t, std::string_view>;
  using Row = std::vector<std::string>;

  // Creates the file and its directory if need be. Refuses a directory that
  // others can enter, and any link.
  static Result<std::unique_ptr<Database>> Open(const std::string& path);

  static Status CheckDirectory(const std::string& directory);

  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  const std::string& path() const { return path_; }

  // Runs one statement. `sql` must be a literal, as its plan is kept.
  Result<std::vector<Row>> Run(
      std::string_view sql, std::initializer_list<Parameter> parameters = {});

 private:
  explicit Database(std::string path) : path_(std::move(path)) {}

  std::unexpected<Error> Failure() const;

  const std::string path_;
  sqlite3* handle_ = nullptr;
  std::map<std::string_view, sqlite3_stmt*> statements_;
};

}  // namespace custody

#endif  // PLATFORM_SQLITE_DATABASE_H_
