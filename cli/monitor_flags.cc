#include "cli/monitor_flags.h"

#include "cli/trust.h"
#include "client/log_client.h"
#include "core/merkle/tenancy.h"
#include "platform/files/evidence_files.h"

namespace custody::cli {

void MonitorFlags::AddTo(Command& command) {
  command.Add("--log-url", "URL", log_url, "The log's address").Required();
  command.Add("--log-key", "PUB", log_keys,
              "A key that the log may sign with now; may be repeated");
}

Result<Url> MonitorFlags::LogUrl() const {
  ASSIGN_OR_RETURN(Url url, InContext("--log-url", Url::Parse(log_url)));
  if (log_keys.empty()) {
    RETURN_IF_ERROR(CheckKeySource("--log-url", url, "give --log-key"));
  }
  return url;
}

Result<std::vector<std::string>> MonitorFlags::PinnedKeyids() const {
  return LoadPublicKeys<LogKeys>(RealFileSystem(), log_keys)
      .transform(&KeySet::keyids);
}

Result<std::optional<Url>> ReadUrl(std::string_view flag,
                                   const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  return InContext(flag, Url::Parse(*text));
}

Result<std::vector<std::string>> ReadTenants(std::vector<std::string> names,
                                             const Url& log) {
  const std::string in_url = TenantOf(log);
  if (names.empty()) names.push_back(in_url);
  for (const std::string& name : names) {
    RETURN_IF_ERROR(CheckTenantName("--tenant", name));
    if (in_url != kDefaultTenant && name != in_url) {
      return Fail(
          "--log-url is one tenant's address; with --tenant, leave off "
          "/t/<name>/");
    }
  }
  return names;
}

}  // namespace custody::cli
