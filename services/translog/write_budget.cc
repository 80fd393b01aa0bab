#include "services/translog/write_budget.h"

#include <absl/base/no_destructor.h>

#include <cstdint>
#include <utility>

namespace custody {
namespace {

constexpr uint64_t kBudgetBytes = uint64_t{48} << 20;
constexpr size_t kBytesBetweenLooks = size_t{512} << 10;

}  // namespace

WriteBudget& WriteBudget::OfProcess() {
  static absl::NoDestructor<WriteBudget> budget;
  return *budget;
}

void WriteBudget::Join(rocksdb::DB* db,
                       std::vector<rocksdb::ColumnFamilyHandle*> families) {
  const std::scoped_lock lock(mutex_);
  members_[db] = std::move(families);
}

void WriteBudget::Leave(rocksdb::DB* db) {
  const std::scoped_lock lock(mutex_);
  members_.erase(db);
}

void WriteBudget::Spend(size_t bytes) {
  since_last_look_ += bytes;
  if (since_last_look_ < kBytesBetweenLooks) return;
  since_last_look_ = 0;
  const std::scoped_lock lock(mutex_);
  uint64_t total = 0;
  std::pair<uint64_t, rocksdb::DB*> largest;
  for (const auto& [db, families] : members_) {
    uint64_t held = 0;
    db->GetAggregatedIntProperty(
        rocksdb::DB::Properties::kCurSizeActiveMemTable, &held);
    total += held;
    if (held > largest.first) largest = {held, db};
  }
  if (total <= kBudgetBytes) return;
  rocksdb::FlushOptions in_background;
  in_background.wait = false;
  in_background.allow_write_stall = true;
  // A failure shows at that database's next write.
  largest.second->Flush(in_background, members_[largest.second])
      .PermitUncheckedError();
}

}  // namespace custody
