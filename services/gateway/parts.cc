#include "services/gateway/parts.h"

#include <filesystem>
#include <utility>

#include "core/json/write.h"
#include "platform/files/evidence_files.h"
#include "platform/files/files.h"
#include "services/approvals/local_approvals.h"
#include "services/approvals/remote_approvals.h"
#include "services/translog/file_store.h"
#include "services/translog/http_log.h"
#include "services/translog/local_log.h"
#include "services/translog/remote_log.h"

namespace custody {
namespace {

Result<std::unique_ptr<Log>> OpenRemoteLog(GatewayParts& parts,
                                           const RemoteLogConfig& log) {
  ASSIGN_OR_RETURN(auto keys,
                   LoadPublicKeys<LogKeys>(parts.runtime.files, log.key_files));
  parts.log_name = log.log_id.value_or("");
  for (const PublicKey& key : keys.keys()) parts.log_name += " " + key.keyid();
  if (const auto* remote = std::get_if<HttpRemote>(&log.place)) {
    parts.log_name += " " + remote->url.path;
    return ConnectToHttpLog(parts.runtime, {.remote = *remote,
                                            .timeout = log.timeout,
                                            .keys = std::move(keys),
                                            .log_id = log.log_id,
                                            .hash_only = log.hash_only});
  }
  return ConnectToLog(parts.runtime, {.endpoint = std::get<Endpoint>(log.place),
                                      .keys = std::move(keys),
                                      .log_id = log.log_id,
                                      .hash_only = log.hash_only});
}

// Also names it: a file by its path, and a service by its id and keys.
Result<std::unique_ptr<Log>> OpenLog(GatewayParts& parts) {
  const Runtime& runtime = parts.runtime;
  if (const auto* remote = std::get_if<RemoteLogConfig>(&parts.config.log)) {
    return OpenRemoteLog(parts, *remote);
  }
  const auto& path = std::get<std::string>(parts.config.log);
  std::error_code ignored;
  parts.log_name = std::filesystem::absolute(path, ignored).lexically_normal();
  ASSIGN_OR_RETURN(auto store, OpenFileStore(runtime.files, path));
  return std::make_unique<LocalLog>(runtime, std::move(store), parts.key);
}

Result<std::unique_ptr<Approvals>> OpenApprovals(const GatewayParts& parts) {
  if (const auto* remote = std::get_if<Endpoint>(&parts.config.approvals)) {
    return ConnectToApprovals(parts.runtime, *remote);
  }
  if (const auto* embedded =
          std::get_if<ApprovalsConfig>(&parts.config.approvals)) {
    return LocalApprovals::Open(parts.runtime, *embedded);
  }
  return nullptr;
}

}  // namespace

Result<GatewayParts> LoadParts(Runtime runtime, GatewayConfig config) {
  FileSystem& files = runtime.files;
  ASSIGN_OR_RETURN(PrivateKey key, LoadPrivateKey(files, config.key_file));
  GatewayParts parts{
      .runtime = runtime, .config = std::move(config), .key = std::move(key)};
  ASSIGN_OR_RETURN(
      parts.principals,
      LoadPublicKeys<PrincipalKeys>(files, parts.config.principal_key_files));
  parts.revocations = std::make_unique<Revocations>(
      files, runtime.clock, parts.config.revoked_grants_file);
  ASSIGN_OR_RETURN(
      parts.policy,
      PolicyFile::Open(
          files, runtime.clock, parts.config.policy_file,
          JoinPath(parts.config.receipts_dir, "policy-reloads.jsonl")));
  ASSIGN_OR_RETURN(parts.approvals, OpenApprovals(parts));
  ASSIGN_OR_RETURN(parts.log, OpenLog(parts));
  return parts;
}

Status StartUpstreams(GatewayParts& parts) {
  EventLoop& loop = parts.runtime.loop;
  for (const auto& [name, options] : parts.config.upstreams) {
    const Status started =
        StartStdioUpstream(loop, options).and_then([&](auto upstream) {
          return loop.Run(parts.catalog.Add(name, std::move(upstream)));
        });
    RETURN_IF_ERROR(
        InContext(Format("upstream {}", json::Quote(name)), started));
  }
  return {};
}

}  // namespace custody
