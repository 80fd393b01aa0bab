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
#include "services/gateway/payments/config.h"
#include "services/gateway/upstream/config.h"

namespace custody {

struct RemoteLogConfig {
  std::variant<Endpoint, HttpRemote> place;
  Duration timeout;
  std::vector<std::string> key_files;
  std::optional<std::string> log_id;
  bool hash_only = false;
  // Over gRPC. An HTTP log has these in its address and headers.
  std::optional<std::string> tenant;
  std::optional<std::string> token_variable;
};

// How one agent proves itself over the network.
struct AgentConfig {
  std::string agent;
  std::optional<std::string> token_variable;
  std::optional<Hash> token_digest;
  std::optional<std::string> certificate_name;
  std::optional<std::string> grant_file;

  bool operator==(const AgentConfig&) const = default;
};

struct HttpConfig {
  std::vector<std::string> allowed_origins;
  size_t max_sessions = 10'000;
  size_t max_sessions_per_agent = 1000;
};

// gateway.json (docs/configuration.md), with its paths resolved.
struct GatewayConfig {
  std::string path;
  std::string key_file;
  std::vector<UpstreamConfig> upstreams;
  std::vector<std::string> expected_tools;
  std::optional<std::string> grant_file;
  std::vector<AgentConfig> agents;
  HttpConfig http;
  size_t max_request_bytes = mcp::kDefaultMessageBytes;
  int64_t requests_per_second = 20'000;
  std::vector<std::string> principal_key_files;
  std::optional<std::string> revoked_grants_file;
  std::string policy_file;
  std::optional<std::string> policy_schema_file;
  bool observe = false;
  bool strict = false;
  CaptureConfig capture;
  std::vector<FactRule> facts;
  std::vector<std::string> precommit;      // May hold kEveryTool.
  std::vector<std::string> continuations;  // Likewise.
  PaymentsConfig payments;
  std::variant<std::monostate, ApprovalsConfig, Endpoint> approvals;
  // With `database`, it holds only this replica's own notes.
  std::string receipts_dir;
  std::optional<PostgresPlace> database;
  std::variant<std::string, RemoteLogConfig> log;

  // Fails with every problem that the file alone shows.
  static Result<GatewayConfig> Load(FileSystem& files, const std::string& path);
  // Each reads one part, and needs none of the secrets that the others name.
  static Result<std::vector<AgentConfig>> LoadAgents(FileSystem& files,
                                                     const std::string& path);
  static Result<PaymentsConfig> LoadPayments(FileSystem& files,
                                             const std::string& path);

  // What is allowed, but unwise.
  std::vector<std::string> Warnings() const;

  // Fails with every rule for a tool that is not among `offered`, since a
  // misspelt name would leave the real tool unguarded.
  Status CheckToolNames(const std::vector<std::string>& offered) const;

  bool Precommits(std::string_view tool) const;
  bool Continues(std::string_view tool) const;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_CONFIG_H_
