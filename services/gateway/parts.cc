#include "services/gateway/parts.h"

#include <absl/log/log.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "core/json/write.h"
#include "core/text/unicode.h"
#include "platform/config/secret.h"
#include "platform/files/evidence_files.h"
#include "platform/files/files.h"
#include "services/approvals/local_approvals.h"
#include "services/approvals/operations/local_operations.h"
#include "services/approvals/operations/remote_operations.h"
#include "services/approvals/remote_approvals.h"
#include "services/gateway/evidence/segment.h"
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
  if (log.tenant) parts.log_name += " " + *log.tenant;
  std::optional<std::string> token;
  if (log.token_variable) {
    ASSIGN_OR_RETURN(
        token, InContext("log.tokenEnv", ReadSecret(*log.token_variable)));
    if (!std::ranges::all_of(*token,
                             [](char c) { return c >= ' ' && c <= '~'; })) {
      return Fail("log.tokenEnv: a token must be printable ASCII");
    }
  }
  return ConnectToLog(parts.runtime, {.endpoint = std::get<Endpoint>(log.place),
                                      .keys = std::move(keys),
                                      .log_id = log.log_id,
                                      .hash_only = log.hash_only,
                                      .tenant = log.tenant,
                                      .token = std::move(token)});
}

Result<std::unique_ptr<EvidenceStore>> OpenEvidence(
    Runtime runtime, const GatewayConfig& config) {
  const bool with_salts =
      !config.database &&
      std::ranges::any_of(config.capture.rules, [](const auto& entry) {
        return entry.second.IsPrivate();
      });
  ASSIGN_OR_RETURN(
      auto directory,
      OpenEvidenceDirectory(runtime, config.receipts_dir, with_salts));
  if (!config.database) return directory;
  ASSIGN_OR_RETURN(const auto journals,
                   runtime.loop.Run(directory->FindOrphans()));
  for (const std::string& journal : journals) {
    ASSIGN_OR_RETURN(const auto segments, ListSegments(runtime.files, journal));
    if (segments.empty()) continue;
    return Fail(
        "{} may hold calls that have no receipt yet; stop every gateway that "
        "uses it, and start and stop one without dbEnv first",
        journal);
  }
  return OpenPostgresEvidence(runtime, *config.database);
}

}  // namespace

// It names a file by its path, and a service by its id and keys.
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

Result<VerifiedGrant> GatewayParts::VerifyGrant(
    const json::Value& envelope) const {
  return InContext("delegation grant rejected",
                   Envelope::FromJson(envelope).and_then([&](Envelope decoded) {
                     return VerifiedGrant::Verify(std::move(decoded),
                                                  principals,
                                                  grant_signatures.get());
                   }));
}

Status GatewayParts::CheckUsable(const VerifiedGrant& grant) const {
  const Instant now = runtime.clock.Now();
  if (!grant.grant().IsValidAt(now)) {
    return Because(
        "GRANT_REJECTED",
        Fail(ErrorCode::kPermissionDenied,
             "delegation grant is outside its validity window ({} to {}); "
             "issue a new one with `agent-custody grant`",
             FormatInstant(grant.grant().issued_at),
             FormatInstant(grant.grant().expires_at)));
  }
  const Status usable = revocations->CheckGrant(grant, now);
  if (usable) return {};
  return Because("GRANT_REJECTED",
                 Fail(ErrorCode::kPermissionDenied, "delegation grant {}",
                      usable.error().message));
}

Result<VerifiedGrant> GatewayParts::LoadUsableGrant(
    const std::string& path) const {
  ASSIGN_OR_RETURN(const json::Value envelope,
                   ReadJsonFile(runtime.files, path));
  ASSIGN_OR_RETURN(VerifiedGrant grant, InContext(path, VerifyGrant(envelope)));
  RETURN_IF_ERROR(InContext(path, CheckUsable(grant)));
  return grant;
}

Result<std::unique_ptr<Operations>> OpenOperations(
    Runtime runtime, const PaymentsConfig& config) {
  if (const auto* remote = std::get_if<Endpoint>(&config.store)) {
    return ConnectToOperations(runtime, *remote);
  }
  if (const auto* embedded = std::get_if<OperationStoreConfig>(&config.store)) {
    return OpenLocalOperations(runtime, *embedded);
  }
  return nullptr;
}

Result<std::unique_ptr<PolicyFile>> OpenPolicy(Runtime runtime,
                                               const GatewayConfig& config) {
  std::string schema;
  if (config.policy_schema_file) {
    ASSIGN_OR_RETURN(schema,
                     ReadTextFile(runtime.files, *config.policy_schema_file));
    schema += '\n';  // An empty file is still a schema.
  }
  return PolicyFile::Open(runtime.files, runtime.clock, config.policy_file,
                          JoinPath(config.receipts_dir, "policy-reloads.jsonl"),
                          std::move(schema));
}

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
  ASSIGN_OR_RETURN(parts.policy, OpenPolicy(runtime, parts.config));
  return parts;
}

Status OpenStores(GatewayParts& parts) {
  ASSIGN_OR_RETURN(parts.approvals, OpenApprovals(parts));
  ASSIGN_OR_RETURN(parts.operations,
                   OpenOperations(parts.runtime, parts.config.payments));
  ASSIGN_OR_RETURN(parts.log, OpenLog(parts));
  ASSIGN_OR_RETURN(parts.evidence, OpenEvidence(parts.runtime, parts.config));
  return {};
}

Status StartUpstreams(GatewayParts& parts) {
  for (const UpstreamConfig& config : parts.config.upstreams) {
    const Status started = InContext(
        Format("upstream {}", json::Quote(config.name)),
        parts.catalog->Add(config, MakeUpstream(parts.runtime.loop, config)));
    if (parts.purpose == Purpose::kServe) RETURN_IF_ERROR(started);
    LOG_IF(WARNING, !started) << Printable(started.error().message);
  }
  return {};
}

}  // namespace custody
