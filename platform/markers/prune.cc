#include "platform/markers/prune.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "platform/files/files.h"
#include "platform/markers/store_identity.h"

namespace custody {

Result<Pruning> PruneSpentStore(FileSystem& files, const std::string& directory,
                                Instant horizon, bool dry_run) {
  const auto raise = [&](StoreIdentity& stored) {
    stored.horizon = std::max(horizon, stored.horizon.value_or(horizon));
  };
  ASSIGN_OR_RETURN(StoreIdentity identity,
                   dry_run ? StoreIdentity::Read(files, directory)
                           : StoreIdentity::Change(files, directory, raise));
  // A move that is under way may not have seen this horizon.
  RETURN_IF_ERROR(identity.CheckNotMoved(directory));
  raise(identity);
  Pruning done{.horizon = identity.horizon.value()};
  const auto prune = [&](const std::string& path, const Hash&,
                         const Spend& spend) -> Status {
    // A marker that was cut short says nothing of its approval's age.
    if (spend.receipt_id.empty() || spend.consumed_at >= done.horizon) {
      ++done.kept;
      return {};
    }
    ++done.removed;
    const Status removed = dry_run ? Status() : files.Remove(path);
    return FailedWith(removed, ErrorCode::kNotFound) ? Status() : removed;
  };
  RETURN_IF_ERROR(ForEachMarker(files, directory, prune));
  return done;
}

}  // namespace custody
