#include <utility>

#include "core/json/write.h"
#include "platform/config/config_file.h"
#include "platform/flags/trust_flags.h"

namespace custody {
namespace {

void ReadKeys(ConfigSection& root, TrustFlags& flags) {
  const std::pair<const char*, std::vector<std::string>*> lists[] = {
      {"issuerKeys", &flags.issuer_keys},
      {"sdkKeys", &flags.sdk_keys},
      {"principalKeys", &flags.principal_keys},
      {"approvalKeys", &flags.approval_keys},
      {"logKeys", &flags.log_keys},
      {"witnessKeys", &flags.witness_keys},
      {"upstreamKeys", &flags.upstream_keys}};
  for (const auto& [key, paths] : lists) {
    paths->append_range(root.OptionalPaths(key));
  }
  flags.log_keyids.append_range(root.OptionalStrings("logKeyids"));
  if (!root.Has("toolKeys")) return;
  ConfigSection& tools = root.Section("toolKeys");
  for (const json::Member& tool : root.Raw("toolKeys").members()) {
    for (const std::string& path : tools.Paths(tool.key)) {
      flags.tool_keys.push_back(Format("{}={}", tool.key, path));
    }
  }
}

void ReadSingleValues(ConfigSection& root, TrustFlags& flags) {
  const std::pair<const char*, std::optional<std::string>*> values[] = {
      {"logUrl", &flags.log_url},
      {"logId", &flags.log_id},
      {"stripeSecretEnv", &flags.stripe_secret_variable},
      {"githubSecretEnv", &flags.github_secret_variable},
      {"captureKeyEnv", &flags.capture_key_variable}};
  for (const auto& [key, value] : values) {
    if (auto given = root.OptionalString(key); !*value) {
      *value = std::move(given);
    }
  }
  if (auto given = root.OptionalPath("log"); !flags.log_file) {
    flags.log_file = std::move(given);
  }
}

void ReadBar(ConfigSection& root, TrustFlags& flags) {
  flags.bar.strict |= root.Bool("requireStrict", false);
  flags.bar.proven |= root.Bool("requireProven", false);
  flags.bar.single_use |= root.Bool("requireSingleUse", false);
  flags.bar.upstream_signature |= root.Bool("requireUpstream", false);
  flags.bar.whole_binding |= root.Bool("requireWholeBinding", false);
  if (const int64_t seconds =
          root.Integer("maxApprovalLifetime", 0, 1, 999'999'999);
      seconds > 0 && !flags.max_approval_seconds) {
    flags.max_approval_seconds = static_cast<double>(seconds);
  }
  if (!root.Has("requireApprovers")) return;
  ConfigSection& tools = root.Section("requireApprovers");
  for (const json::Member& tool : root.Raw("requireApprovers").members()) {
    flags.required_approvers.push_back(
        Format("{}={}", tool.key, tools.Integer(tool.key, 0, 0, 255)));
  }
}

}  // namespace

Status TrustFlags::ReadTrustFile() {
  if (!trust_file) return {};
  ASSIGN_OR_RETURN(const auto file,
                   ConfigFile::Load(RealFileSystem(), *trust_file));
  ReadKeys(file->root(), *this);
  ReadSingleValues(file->root(), *this);
  ReadBar(file->root(), *this);
  return file->Finish();
}

}  // namespace custody
