#include "services/gateway/config.h"

#include <absl/log/log.h>

#include <algorithm>
#include <utility>

#include "core/json/write.h"
#include "core/text/suggest.h"
#include "platform/config/config_file.h"

namespace custody {
namespace {

void RequireExactlyOne(ConfigSection& section, std::string_view a,
                       std::string_view b) {
  const bool has_a = section.Has(a);
  if (has_a == section.Has(b)) {
    section.Reject(
        a, Format("{} \"{}\"; give exactly one of them",
                  has_a ? "conflicts with" : "is missing, and so is", b));
  }
}

void RejectUnsupportedFeatures(ConfigSection& root) {
  root.RejectUnsupported("operations", "financial operations");
  root.RejectUnsupported("opa", "an OPA policy server");
  root.RejectUnsupported("otel", "an OpenTelemetry exporter");
  root.RejectUnsupported("splunk", "a Splunk exporter");
  if (root.Raw("policyFile").text().ends_with(".rego")) {
    root.Reject("policyFile",
                "is Rego, which this version does not have; use Cedar");
  }
}

StdioUpstreamOptions ReadUpstream(ConfigSection& section) {
  section.RejectUnsupported("url", "an MCP upstream over HTTP");
  section.RejectUnsupported("tokenEnv", "an MCP upstream over HTTP");
  section.RejectUnsupported("rest", "a REST upstream");
  section.RejectUnsupported("a2a", "an A2A upstream");
  StdioUpstreamOptions options{
      .command = {.program = section.String("command"),
                  .args = section.OptionalStrings("args"),
                  .directory = section.OptionalPath("cwd")}};
  if (section.Has("env")) {
    options.command.environment = section.StringMap("env");
  }
  options.timeout = ReadTimeout(section, options.timeout);
  return options;
}

std::vector<UpstreamConfig> ReadUpstreams(ConfigSection& root) {
  RequireExactlyOne(root, "upstream", "upstreams");
  std::vector<UpstreamConfig> upstreams;
  if (root.Has("upstream")) {
    upstreams.emplace_back("upstream", ReadUpstream(root.Section("upstream")));
  }
  if (!root.Has("upstreams")) return upstreams;
  for (ConfigSection* entry : root.Sections("upstreams")) {
    std::string name = entry->String("name");
    if (std::ranges::contains(upstreams, name, &UpstreamConfig::name)) {
      entry->Reject("name", "is taken by an earlier upstream");
    }
    upstreams.emplace_back(std::move(name), ReadUpstream(*entry));
  }
  return upstreams;
}

std::vector<AgentConfig> ReadAgents(ConfigSection& root) {
  std::vector<AgentConfig> agents;
  for (ConfigSection* entry : root.OptionalSections("agents")) {
    RequireExactlyOne(*entry, "tokenEnv", "certificateName");
    agents.push_back(
        {.agent = entry->String("agent"),
         .token_variable = entry->OptionalString("tokenEnv"),
         .certificate_name = entry->OptionalString("certificateName"),
         .grant_file = entry->OptionalPath("grantFile")});
  }
  return agents;
}

std::vector<FactRule> ReadFacts(ConfigSection& root,
                                const GatewayConfig& config) {
  std::vector<FactRule> facts;
  for (ConfigSection* entry : root.OptionalSections("facts")) {
    facts.push_back({.name = entry->String("name"),
                     .tool = entry->String("tool"),
                     .args = entry->StringMap("args"),
                     .for_tools = entry->Strings("forTools"),
                     .optional = entry->Bool("optional", false)});
    if (std::ranges::contains(config.precommit, facts.back().tool)) {
      entry->Reject("tool",
                    "is also named in precommit, but lookups are never "
                    "precommitted; remove it from one of them");
    }
  }
  return facts;
}

RemoteLogConfig ReadRemoteLog(ConfigSection& section, bool needs_keys) {
  RemoteLogConfig log{.log_id = section.OptionalString("logId"),
                      .hash_only = section.Bool("hashOnly", false)};
  if (section.Raw("url").text().starts_with("http")) {
    const auto& remote =
        log.place.emplace<HttpRemote>(HttpRemote::Read(section, "url"));
    log.timeout = ReadTimeout(section, std::chrono::seconds(10));
    // Otherwise whoever answers first would choose them.
    needs_keys |= !remote.url.IsProtected();
  } else {
    log.place = Endpoint::Read(section);
    needs_keys = true;
  }
  if (needs_keys || section.Has("keys")) log.key_files = section.Paths("keys");
  return log;
}

void ReadLog(ConfigSection& root, GatewayConfig& config) {
  RequireExactlyOne(root, "logFile", "log");
  if (root.Has("logFile")) config.log = root.Path("logFile");
  const bool require_precommit = root.Bool("requirePrecommit", false);
  if (config.strict && root.Raw("log")["hashOnly"].boolean() != true) {
    root.Reject("strict",
                "needs a log that is not the gateway's own: give \"log\" with "
                "\"keys\" and \"hashOnly\": true");
  }
  if (!root.Has("log")) return;
  const bool precommits = config.strict || !config.precommit.empty();
  config.log = ReadRemoteLog(root.Section("log"), precommits);
  if (require_precommit && !precommits) {
    root.Reject("requirePrecommit",
                "is set, so precommit must name a tool or \"*\"");
  }
}

GatewayConfig ReadConfig(ConfigSection& root) {
  RejectUnsupportedFeatures(root);
  GatewayConfig config{
      .key_file = root.Section("identity").Path("keyFile"),
      .upstreams = ReadUpstreams(root),
      .grant_file = root.OptionalPath("grantFile"),
      .agents = ReadAgents(root),
      .principal_key_files = root.Paths("trustedPrincipalKeys"),
      .revoked_grants_file = root.OptionalPath("revokedGrants"),
      .policy_file = root.Path("policyFile"),
      .receipts_dir = root.Path("receiptsDir")};
  const std::string mode = root.OptionalString("mode").value_or("enforce");
  config.observe = mode == "observe";
  if (!config.observe && mode != "enforce") {
    root.Reject("mode", R"(must be "enforce" or "observe")");
  }
  config.precommit = root.Raw("precommit").text() == kEveryTool
                         ? std::vector{std::string(kEveryTool)}
                         : root.OptionalStrings("precommit");
  config.strict = root.Bool("strict", false);
  config.capture = CaptureConfig::Read(root);
  config.facts = ReadFacts(root, config);
  if (root.Has("approvals")) {
    ConfigSection& approvals = root.Section("approvals");
    if (approvals.Has("url")) {
      config.approvals = Endpoint::Read(approvals);
    } else {
      config.approvals = ApprovalsConfig::Read(approvals);
    }
  }
  ReadLog(root, config);
  return config;
}

}  // namespace

Result<GatewayConfig> GatewayConfig::Load(FileSystem& files,
                                          const std::string& path) {
  ASSIGN_OR_RETURN(const auto file, ConfigFile::Load(files, path));
  GatewayConfig config = ReadConfig(file->root());
  RETURN_IF_ERROR(file->Finish());
  config.path = path;
  LOG_IF(WARNING, std::holds_alternative<RemoteLogConfig>(config.log) &&
                      config.precommit.empty() && !config.strict)
      << path
      << ": precommit is empty, so the log hears of a call only after it has "
         "run";
  return config;
}

Status GatewayConfig::CheckToolNames(
    const std::vector<std::string>& offered) const {
  std::vector<std::string> problems;
  const auto check = [&](std::string_view place, std::string_view tool) {
    if (std::ranges::contains(offered, tool)) return;
    std::string fix = DidYouMean(tool, offered);
    if (fix.empty()) fix = "; the tools are " + Join(offered, ", ");
    problems.push_back(Format("{}: {} names {}, which no upstream offers{}",
                              path, place, json::Quote(tool), fix));
  };
  for (size_t i = 0; i < facts.size(); ++i) {
    check(Format("facts[{}].tool", i), facts[i].tool);
    for (const std::string& tool : facts[i].for_tools) {
      check(Format("facts[{}].forTools", i), tool);
    }
  }
  for (const std::string& tool : precommit) {
    if (tool != kEveryTool) check("precommit", tool);
  }
  for (const auto& [tool, rule] : capture.rules) {
    if (tool != kEveryTool) check("capture", tool);
  }
  if (const auto* embedded = std::get_if<ApprovalsConfig>(&approvals)) {
    for (size_t i = 0; i < embedded->rules.size(); ++i) {
      const std::string& tool = embedded->rules[i].tool;
      if (tool != kEveryTool) {
        check(Format("approvals.tools[{}].tool", i), tool);
      }
    }
  }
  if (problems.empty()) return {};
  return Fail("{}", Join(problems, "\n"));
}

bool GatewayConfig::Precommits(std::string_view tool) const {
  return std::ranges::contains(precommit, tool) ||
         std::ranges::contains(precommit, kEveryTool);
}

}  // namespace custody
