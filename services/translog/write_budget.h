#ifndef SERVICES_TRANSLOG_WRITE_BUDGET_H_
#define SERVICES_TRANSLOG_WRITE_BUDGET_H_

#include <rocksdb/db.h>

#include <atomic>
#include <cstddef>
#include <map>
#include <mutex>
#include <vector>

namespace custody {

// Bounds the unflushed writes of all the databases in a process, by flushing
// whichever holds most. RocksDB's WriteBufferManager flushes only the one being
// written, so idle ones would have it flush at every write. Thread-safe.
class WriteBudget {
 public:
  static WriteBudget& OfProcess();

  void Join(rocksdb::DB* db,
            std::vector<rocksdb::ColumnFamilyHandle*> families);
  void Leave(rocksdb::DB* db);

  // Counts a write. It does not wait for a flush.
  void Spend(size_t bytes);

 private:
  std::atomic<size_t> since_last_look_ = 0;
  std::mutex mutex_;
  std::map<rocksdb::DB*, std::vector<rocksdb::ColumnFamilyHandle*>> members_;
};

}  // namespace custody

#endif  // SERVICES_TRANSLOG_WRITE_BUDGET_H_
