#ifndef PLATFORM_MARKERS_PRUNE_H_
#define PLATFORM_MARKERS_PRUNE_H_

#include <cstddef>
#include <string>

#include "core/base/instant.h"
#include "core/base/result.h"
#include "platform/files/file_system.h"

namespace custody {

struct Pruning {
  Instant horizon;  // Later than was asked for, if it was already.
  size_t removed = 0;
  size_t kept = 0;
};

// Raises the store's horizon durably, and then removes the markers of approvals
// that were spent, and so issued, before it. Gateways may go on using the store
// meanwhile. A `dry_run` only counts.
Result<Pruning> PruneSpentStore(FileSystem& files, const std::string& directory,
                                Instant horizon, bool dry_run);

}  // namespace custody

#endif  // PLATFORM_MARKERS_PRUNE_H_
