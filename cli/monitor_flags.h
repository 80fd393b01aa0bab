// The flags that `witness`, `log-check` and `log-export` share.

#ifndef CLI_MONITOR_FLAGS_H_
#define CLI_MONITOR_FLAGS_H_

#include <optional>
#include <string>
#include <vector>

#include "platform/flags/command.h"
#include "platform/http/url.h"

namespace custody::cli {

struct MonitorFlags {
  std::string log_url;
  std::vector<std::string> log_keys;

  void AddTo(Command& command);

  // Refuses plain HTTP beyond loopback, unless the keys are pinned.
  Result<Url> LogUrl() const;
  Result<std::vector<std::string>> PinnedKeyids() const;
};

Result<std::optional<Url>> ReadUrl(std::string_view flag,
                                   const std::optional<std::string>& text);

// The values of --tenant, or else the one that the log's address names.
Result<std::vector<std::string>> ReadTenants(std::vector<std::string> names,
                                             const Url& log);

}  // namespace custody::cli

#endif  // CLI_MONITOR_FLAGS_H_
