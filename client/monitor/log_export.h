// A tenant's own copy of their log, checked as it arrives (docs/monitoring.md).

#ifndef CLIENT_MONITOR_LOG_EXPORT_H_
#define CLIENT_MONITOR_LOG_EXPORT_H_

#include <optional>
#include <string>
#include <vector>

#include "client/monitor/log_reader.h"
#include "client/receipt_list.h"
#include "platform/clock/clock.h"

namespace custody {

struct LogExportOptions {
  Url log;
  std::optional<std::string> tenant;
  std::string token;
  std::string out_dir;
  std::vector<std::string> months;  // This one and the last, if empty.
  std::vector<std::string> log_keyids;
};

struct LogExport {
  // An export that has problems never replaces an earlier one, so this may be
  // a directory inside the one that was asked for.
  std::string out_dir;
  Remembered head;
  size_t checkpoints = 0;
  json::Array usage;
  json::Array audit;
  json::Array policies;
  std::vector<std::string> problems;

  bool ok() const { return problems.empty(); }
  json::Object ToJson() const;
  std::string ToText() const;
};

// Leaves are streamed, so memory does not grow with their number. If the
// directory holds an earlier export, the log must extend it. After an error,
// nothing has been written.
Result<LogExport> ExportLog(const LogExportOptions& options, const Clock& clock,
                            const Progress& progress = nullptr);

}  // namespace custody

#endif  // CLIENT_MONITOR_LOG_EXPORT_H_
