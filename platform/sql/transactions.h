#ifndef PLATFORM_SQL_TRANSACTIONS_H_
#define PLATFORM_SQL_TRANSACTIONS_H_

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "platform/async/group_commit.h"
#include "platform/runtime/runtime.h"
#include "platform/sql/database.h"

namespace custody {

// Runs steps on a database, one after another and off the event loop. Those
// that wait together share a transaction. Thread-safe.
class Transactions {
 public:
  // A step that is refused must have written nothing. One that fails with
  // kUnavailable undoes its whole batch.
  using Work = std::function<Status(Database&)>;

  // `store` labels the timer of its commits.
  Transactions(Runtime runtime, const std::string& store,
               std::unique_ptr<Database> database);

  Task<Status> Run(Database::Lock lock, Work work);
  // One statement that only reads. What `first` refers to must outlive it.
  Task<Result<Database::Rows>> Query(std::string_view sql,
                                     Database::Parameter first);
  Task<Result<Database::Rows>> Query(std::string_view sql);
  // Fails unless the store can be used now.
  Task<Status> Ping();

 private:
  struct Step {
    Database::Lock lock;
    Work work;
    Status outcome;
  };

  void RunBatch(std::span<Step* const> batch);

  const std::unique_ptr<Database> database_;
  prometheus::Histogram& commit_timer_;
  GroupCommit<Step> steps_;
};

}  // namespace custody

#endif  // PLATFORM_SQL_TRANSACTIONS_H_
