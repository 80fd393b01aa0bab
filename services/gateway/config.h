#ifndef SERVICES_GATEWAY_CONFIG_H_
#define SERVICES_GATEWAY_CONFIG_H_

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/base/result.h"
#include "platform/config/endpoint.h"
#include "platform/files/file_system.h"
#include "platform/http/remote.h"
#include "services/approvals/config.h"
#include "services/gateway/capture_config.h"
#include "services/gateway/facts.h"
#include "services/gateway/mcp/stdio_upstream.h"

namespace custody {

struct UpstreamConfig {
  std::string name;
  StdioUpstreamOptions options;
};

struct RemoteLogConfig {
  std::variant<Endpoint, HttpRemote> place;
  Duration timeout;
  std::vector<std::string> key_files;
  std::optional<std::string> log_id;
  bool hash_only = false;
};

// How one agent proves itself over gRPC.
struct AgentConfig {
  std::string agent;
  std::optional<std::string> token_variable;
  std::optional<std::string> certificate_name;
  std::optional<std::string> grant_file;
};

// gateway.json (docs/configuration.md), with its paths resolved.
struct GatewayConfig {
  std::string path;
  std::string key_file;
  std::vector<UpstreamConfig> upstreams;
  std::optional<std::string> grant_file;
  std::vector<AgentConfig> agents;
  std::vector<std::string> principal_key_files;
  std::optional<std::string> revoked_grants_file;
  std::string policy_file;
  bool observe = false;
  bool strict = false;
  CaptureConfig capture;
  std::vector<FactRule> facts;
  std::vector<std::string> precommit;  // May hold kEveryTool.
  std::variant<std::monostate, ApprovalsConfig, Endpoint> approvals;
  std::string receipts_dir;
  std::variant<std::string, RemoteLogConfig> log;

  // Fails with every problem that the file alone shows.
  static Result<GatewayConfig> Load(FileSystem& files, const std::string& path);

  // Fails with every rule for a tool that is not among `offered`, since a
  // misspelt name would leave the real tool unguarded.
  Status CheckToolNames(const std::vector<std::string>& offered) const;

  bool Precommits(std::string_view tool) const;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_CONFIG_H_
