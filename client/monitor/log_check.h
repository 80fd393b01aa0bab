// An outside probe of a log, its checkpoints and its witness
// (docs/monitoring.md).

#ifndef CLIENT_MONITOR_LOG_CHECK_H_
#define CLIENT_MONITOR_LOG_CHECK_H_

#include <optional>
#include <string>
#include <vector>

#include "client/monitor/log_reader.h"
#include "core/verify/report.h"
#include "platform/clock/clock.h"

namespace custody {

struct LogCheckOptions {
  Url log;
  std::optional<Url> checkpoints;
  std::optional<Url> witness;
  std::vector<std::string> tenants;
  Duration max_lag = std::chrono::seconds(900);
  // Where each tenant's last good head and its key are kept between runs.
  std::optional<std::string> state_file;
  std::vector<std::string> log_keyids;
  KeySet witness_keys;  // If empty, whichever the witness lists.
};

struct LogHealth {
  struct Part {
    std::optional<std::string> tenant;  // None for the key documents.
    Report report;
  };
  std::vector<Part> parts;

  bool ok() const;
  json::Value ToJson() const;
  std::string ToText() const;
};

// Fails only if the state file cannot be read or written.
Result<LogHealth> CheckLog(const LogCheckOptions& options, const Clock& clock);

}  // namespace custody

#endif  // CLIENT_MONITOR_LOG_CHECK_H_
