#ifndef SERVICES_TRANSLOG_FILE_STORE_H_
#define SERVICES_TRANSLOG_FILE_STORE_H_

#include <memory>
#include <string>

#include "core/base/result.h"
#include "platform/files/file_system.h"
#include "services/translog/log_store.h"

namespace custody {

// Opens or creates a log file, one leaf on each line (docs/formats.md). Several
// processes may share it; they take turns through a kernel lock on the file.
// The tree is kept in memory, and comes from the file's index at start-up.
Result<std::unique_ptr<LogStore>> OpenFileStore(
    FileSystem& files, const std::string& path,
    OpenFor purpose = OpenFor::kUse);

}  // namespace custody

#endif  // SERVICES_TRANSLOG_FILE_STORE_H_
