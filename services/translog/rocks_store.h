#ifndef SERVICES_TRANSLOG_ROCKS_STORE_H_
#define SERVICES_TRANSLOG_ROCKS_STORE_H_

#include <memory>
#include <string>

#include "core/base/result.h"
#include "services/translog/log_store.h"

namespace custody {

// Opens or creates a log in a RocksDB directory (docs/formats.md). One process
// has it at a time, and the tree stays on disk.
Result<std::unique_ptr<LogStore>> OpenRocksStore(
    const std::string& directory, OpenFor purpose = OpenFor::kUse);

}  // namespace custody

#endif  // SERVICES_TRANSLOG_ROCKS_STORE_H_
