#include "cli/common.h"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "core/json/write.h"
#include "core/text/unicode.h"
#include "platform/files/evidence_files.h"
#include "platform/files/files.h"

namespace custody::cli {
namespace {

std::vector<std::string> SplitScopes(std::string_view list) {
  std::vector<std::string> scopes;
  for (const auto part : std::views::split(list, ',')) {
    const std::string_view scope(part);
    const size_t first = scope.find_first_not_of(" \t\r\n");
    if (first == std::string_view::npos) continue;
    scopes.emplace_back(
        scope.substr(first, scope.find_last_not_of(" \t\r\n") + 1 - first));
  }
  return scopes;
}

}  // namespace

Status WriteEnvelope(const std::string& path, const Envelope& envelope) {
  FileSystem& files = RealFileSystem();
  // A slip such as `--out approver.key` must not cost the key.
  if (const auto stamp = files.Stamp(path);
      stamp &&
      (stamp->kind != FileKind::kRegular ||
       (stamp->size > 0 &&
        ReadJsonFile(files, path).value_or(nullptr)["payloadType"].text() !=
            envelope.payload_type))) {
    return Fail(
        "{} exists and holds something else; remove it or choose another --out",
        path);
  }
  RETURN_IF_ERROR(CreateDirectories(files, ParentOf(path), Access::kDefault));
  return ReplaceFile(files, path, json::Pretty(envelope.ToJson()) + "\n");
}

Result<std::string> SiblingProgram(std::string_view name) {
  std::error_code error;
  const std::filesystem::path self =
      std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) {
    return Fail("cannot find this program's own directory: {}",
                error.message());
  }
  return self.parent_path() / name;
}

void GrantFlags::AddTo(Command& command, const std::string& default_ttl) {
  command.Add("--agent", "ID", agent, "The agent that receives the grant")
      .Required();
  command
      .Add("--scopes", "TOOL,...", scopes,
           "The exact names of the tools that it may call")
      .Required();
  command.Add("--ttl-hours", "N", ttl_hours,
              Format("How long it lasts; may be a fraction (default: {})",
                     default_ttl));
  command.Add("--agent-key", "PUB", agent_key,
              "The agent's public key, which lets it delegate");
  command.Add("--out", "FILE", out, "Where to write the grant").Required();
}

Result<Grant> GrantFlags::ToGrant(Instant now, Instant default_end) const {
  Grant grant{.agent = agent,
              .scopes = SplitScopes(scopes),
              .issued_at = now,
              .expires_at = default_end};
  if (std::ranges::contains(grant.scopes, "*")) {
    return Fail("--scopes takes exact tool names; \"*\" would match no tool");
  }
  if (ttl_hours) {
    ASSIGN_OR_RETURN(
        const Duration lifetime,
        ReadLifetime("--ttl-hours", *ttl_hours, std::chrono::hours(1)));
    grant.expires_at = now + lifetime;
  }
  if (agent_key) {
    ASSIGN_OR_RETURN(grant.agent_key,
                     LoadPublicKey(RealFileSystem(), *agent_key));
  }
  return grant;
}

Status GrantFlags::Issue(const Grant& grant,
                         const std::string& key_file) const {
  ASSIGN_OR_RETURN(const PrivateKey key,
                   LoadPrivateKey(RealFileSystem(), key_file));
  ASSIGN_OR_RETURN(const Envelope envelope, grant.SignWith(key));
  RETURN_IF_ERROR(WriteEnvelope(out, envelope));
  WriteStderr(
      Format("to revoke it, list \"{}\" in the gateway's revokedGrants file\n",
             GrantDigest(envelope).Hex()));
  return {};
}

}  // namespace custody::cli
