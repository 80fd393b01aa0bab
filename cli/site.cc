#include "cli/site.h"

#include <utility>

#include "client/keys.h"
#include "core/json/write.h"
#include "platform/files/files.h"

namespace custody::cli {
namespace {

constexpr std::string_view kConfigFile = "gateway.json";
constexpr std::string_view kGrantFile = "grant.json";
constexpr std::string_view kTrustFile = "trust.json";
constexpr std::string_view kPolicyFile = "policy.cedar";
constexpr std::string_view kPrincipalKeyFile = "keys/principal.pub";

constexpr std::string_view kPolicy =
    R"(// The Cedar policy. Edits take effect with the next call. The grant and the
// approval rules in gateway.json apply whatever this file permits.

permit (principal, action, resource);

// A forbid wins over any permit:
//
// forbid (principal, action == Action::"stripe.refund", resource)
// when { context.args.amount <= 0 || context.args.amount > 50000 };
)";

std::string ApproverKeyFile(size_t index) {
  return index == 0 ? "keys/approver.pub"
                    : Format("keys/approver-{}.pub", index + 1);
}

json::Value UpstreamConfig(const CommandLine& server) {
  json::Object upstream = json::Object()
                              .Set("command", server.program)
                              .Set("args", server.args)
                              .Set("cwd", server.directory.value_or("."));
  json::Object environment;
  for (const auto& [name, value] : server.environment) {
    environment.Set(name, value);
  }
  if (!environment.empty()) upstream.Set("env", std::move(environment));
  return upstream;
}

json::Array ApproverKeyFiles(const Site& site) {
  json::Array keys;
  for (size_t i = 0; i < site.approvers.keys().size(); ++i) {
    keys.emplace_back(ApproverKeyFile(i));
  }
  return keys;
}

json::Value TrustFile(const Site& site) {
  json::Object required;
  for (const std::string& tool : site.protected_tools) {
    required.Set(tool, site.min_approvers);
  }
  return json::Object()
      .Set("issuerKeys", json::Array{"keys/gateway.pub"})
      .Set("principalKeys", json::Array{kPrincipalKeyFile})
      .Set("approvalKeys", ApproverKeyFiles(site))
      .Set("requireApprovers", std::move(required));
}

json::Value ApprovalsConfig(const Site& site) {
  json::Array rules;
  for (const std::string& tool : site.protected_tools) {
    rules.emplace_back(json::Object()
                           .Set("tool", tool)
                           .Set("minApprovers", site.min_approvers));
  }
  return json::Object()
      .Set("trustedKeys", ApproverKeyFiles(site))
      .Set("usedDir", "approvals-used")
      .Set("maxLifetimeSeconds", 900)
      .Set("requests", json::Object().Set("dir", "approval-requests"))
      .Set("tools", std::move(rules));
}

json::Value GatewayConfig(const Site& site) {
  json::Object config =
      json::Object()
          .Set("identity", json::Object().Set("keyFile", "keys/gateway.key"))
          .Set("upstream", UpstreamConfig(site.server))
          .Set("grantFile", kGrantFile)
          .Set("trustedPrincipalKeys", json::Array{kPrincipalKeyFile})
          .Set("policyFile", kPolicyFile)
          .Set("receiptsDir", "receipts")
          .Set("logFile", "log.jsonl");
  if (!site.protected_tools.empty()) {
    config.Set("precommit", site.protected_tools)
        .Set("approvals", ApprovalsConfig(site));
  }
  return config;
}

}  // namespace

std::string Site::ConfigPath() const {
  return JoinPath(directory, kConfigFile);
}

std::string Site::TrustPath() const { return JoinPath(directory, kTrustFile); }

Status Site::CheckVacant() const {
  for (const std::string_view name : {kConfigFile, kGrantFile, kTrustFile,
                                      kPolicyFile, std::string_view("keys")}) {
    if (RealFileSystem().Stamp(JoinPath(directory, name))) {
      return Fail(
          "{} exists, and init overwrites nothing; choose another --dir",
          JoinPath(directory, name));
    }
  }
  return {};
}

Status Site::Write(const Signer& principal) const {
  FileSystem& files = RealFileSystem();
  const auto write = [&](std::string_view name, std::string_view content,
                         Access access) {
    return CreateFile(files, JoinPath(directory, name), content, access);
  };
  ASSIGN_OR_RETURN(const Envelope envelope, grant.SignWith(principal));
  // Receipts and the log hold every argument and result in clear.
  RETURN_IF_ERROR(CreateDirectories(files, directory, Access::kOwnerOnly));
  RETURN_IF_ERROR(
      CreateKeyPair(KeyPairFiles::In(JoinPath(directory, "keys"), "gateway")));
  RETURN_IF_ERROR(write(kPrincipalKeyFile, principal.public_key().ToPem(),
                        Access::kDefault));
  for (size_t i = 0; i < approvers.keys().size(); ++i) {
    RETURN_IF_ERROR(write(ApproverKeyFile(i), approvers.keys()[i].ToPem(),
                          Access::kDefault));
  }
  RETURN_IF_ERROR(write(kGrantFile, json::Pretty(envelope.ToJson()) + "\n",
                        Access::kDefault));
  RETURN_IF_ERROR(write(kPolicyFile, kPolicy, Access::kDefault));
  RETURN_IF_ERROR(write(kTrustFile, json::Pretty(TrustFile(*this)) + "\n",
                        Access::kDefault));
  // The server's variables may be its credentials.
  return write(kConfigFile, json::Pretty(GatewayConfig(*this)) + "\n",
               Access::kOwnerOnly);
}

}  // namespace custody::cli
