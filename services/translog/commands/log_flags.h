#ifndef SERVICES_TRANSLOG_COMMANDS_LOG_FLAGS_H_
#define SERVICES_TRANSLOG_COMMANDS_LOG_FLAGS_H_

#include <optional>
#include <string>
#include <vector>

#include "platform/flags/command.h"
#include "services/translog/tenants/tenants.h"

namespace custody {

// The flags that describe a server's logs, whichever fronts it has.
struct LogFlags {
  TenantsOptions tenants;
  std::string key_file;
  std::vector<std::string> retired_keys;
  std::optional<std::string> token_variable;
  std::optional<std::string> public_url;
  std::vector<std::string> witnesses;
  std::optional<double> checkpoint_every;
  std::optional<double> checkpoint_heartbeat;
  std::optional<double> reads_per_second;

  void AddTo(Command& command);

  // Checks the flags, and reads the token.
  Result<TenantsOptions> ToOptions() const;
};

}  // namespace custody

#endif  // SERVICES_TRANSLOG_COMMANDS_LOG_FLAGS_H_
