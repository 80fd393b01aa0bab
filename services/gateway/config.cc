#include "services/gateway/config.h"

#include <algorithm>
#include <utility>

#include "core/json/write.h"
#include "core/merkle/tenancy.h"
#include "core/text/suggest.h"
#include "platform/config/config_file.h"

namespace custody {
namespace {

void RejectUnsupportedFeatures(ConfigSection& root) {
  root.RejectUnsupported("opa", "an OPA policy server");
  root.RejectUnsupported("otel", "an OpenTelemetry exporter");
  root.RejectUnsupported("splunk", "a Splunk exporter");
  if (root.Raw("policyFile").text().ends_with(".rego")) {
    root.Reject("policyFile",
                "is Rego, which this version does not have; use Cedar");
  }
}

std::vector<UpstreamConfig> ReadUpstreams(ConfigSection& root) {
  root.RequireExactlyOne("upstream", "upstreams");
  std::vector<UpstreamConfig> upstreams;
  if (root.Has("upstream")) {
    upstreams.push_back(
        UpstreamConfig::Read("upstream", root.Section("upstream")));
  }
  if (!root.Has("upstreams")) return upstreams;
  for (ConfigSection* entry : root.Sections("upstreams")) {
    std::string name = entry->String("name");
    if (std::ranges::contains(upstreams, name, &UpstreamConfig::name)) {
      entry->Reject("name", "is taken by an earlier upstream");
    }
    upstreams.push_back(UpstreamConfig::Read(std::move(name), *entry));
  }
  return upstreams;
}

std::vector<AgentConfig> ReadAgents(ConfigSection& root) {
  std::vector<AgentConfig> agents;
  for (ConfigSection* entry : root.OptionalSections("agents")) {
    const auto digest =
        Hash::FromHex(AsciiLower(entry->Raw("tokenSha256").text()));
    if (!entry->Has("tokenSha256")) {
      entry->RequireExactlyOne("tokenEnv", "certificateName");
    } else if (!digest) {
      entry->Reject("tokenSha256",
                    "must be 64 hex digits; `agent-custody token` writes it");
    } else if (entry->Has("tokenEnv") || entry->Has("certificateName")) {
      entry->Reject("tokenSha256",
                    "conflicts with tokenEnv and certificateName; give exactly "
                    "one of them");
    }
    agents.push_back(
        {.agent = entry->String("agent"),
         .token_variable = entry->OptionalString("tokenEnv"),
         .token_digest = digest,
         .certificate_name = entry->OptionalString("certificateName"),
         .grant_file = entry->OptionalPath("grantFile")});
  }
  return agents;
}

HttpConfig ReadHttp(ConfigSection& section) {
  HttpConfig http;
  for (const std::string& text : section.OptionalStrings("allowedOrigins")) {
    std::string origin = AsciiLower(text);
    if (origin.ends_with('/')) origin.pop_back();
    if (!origin.contains("://") || origin.contains('*') ||
        std::ranges::count(origin, '/') != 2) {
      section.Reject(
          "allowedOrigins",
          "must list exact origins, such as https://app.example.com");
    }
    http.allowed_origins.push_back(std::move(origin));
  }
  for (const auto& [key, limit] :
       {std::pair("maxSessions", &http.max_sessions),
        std::pair("maxSessionsPerAgent", &http.max_sessions_per_agent)}) {
    *limit = section.Integer(key, static_cast<int64_t>(*limit), 1, 10'000'000);
  }
  return http;
}

std::vector<std::string> ReadToolList(ConfigSection& root,
                                      std::string_view key) {
  return root.Raw(key).text() == kEveryTool
             ? std::vector{std::string(kEveryTool)}
             : root.OptionalStrings(key);
}

bool Lists(const std::vector<std::string>& tools, std::string_view tool) {
  return std::ranges::contains(tools, tool) ||
         std::ranges::contains(tools, kEveryTool);
}

// A lookup passes no gate, so it must be a tool that only reads.
void CheckReconcileTools(ConfigSection& root, const GatewayConfig& config) {
  for (size_t i = 0; const PaymentRule& rule : config.payments.rules) {
    const std::string place =
        Format("operations.tools[{}].reconcile.tool", i++);
    if (std::ranges::contains(config.precommit, rule.reconcile.tool)) {
      root.Reject(
          place,
          "is also named in precommit, but lookups are never precommitted");
    }
    for (const UpstreamConfig& upstream : config.upstreams) {
      const RestTool* tool = upstream.FindRestTool(rule.reconcile.tool);
      if (tool != nullptr && tool->method != "GET") {
        root.Reject(place, "must be a GET, since it may only read");
      }
    }
  }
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
    if (config.payments.RuleFor(facts.back().tool) != nullptr) {
      entry->Reject("tool", "is a payment, and a lookup must only read");
    }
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
    log.tenant = section.OptionalString("tenant");
    if (log.tenant && !CheckTenantName("", *log.tenant)) {
      section.Reject("tenant", "is not the name of a tenant");
    }
    log.token_variable = section.OptionalString("tokenEnv");
    needs_keys = true;
  }
  if (needs_keys || section.Has("keys")) log.key_files = section.Paths("keys");
  return log;
}

void ReadLog(ConfigSection& root, GatewayConfig& config) {
  root.RequireExactlyOne("logFile", "log");
  if (root.Has("logFile")) config.log = root.Path("logFile");
  const bool require_precommit = root.Bool("requirePrecommit", false);
  if (config.strict && root.Raw("log")["hashOnly"].boolean() != true) {
    root.Reject("strict",
                "needs a log that is not the gateway's own: give \"log\" with "
                "\"keys\" and \"hashOnly\": true");
  }
  if (!root.Has("log")) return;
  const bool precommits = config.strict || !config.precommit.empty();
  config.log = ReadRemoteLog(root.Section("log"),
                             precommits || !config.payments.rules.empty());
  if (require_precommit && !precommits) {
    root.Reject("requirePrecommit",
                "is set, so precommit must name a tool or \"*\"");
  }
}

void ReadReceiptsPlace(ConfigSection& root, GatewayConfig& config) {
  if (!config.database || root.Has("receiptsDir")) {
    config.receipts_dir = root.Path("receiptsDir");
  } else if (const auto directory = config.database->StateDirectory()) {
    config.receipts_dir = *directory;
  } else {
    root.Reject("receiptsDir",
                "is missing; give it, or " + directory.error().message);
  }
  if (config.database && root.Has("logFile")) {
    root.Reject("dbEnv",
                "needs \"log\" in place of logFile, since other replicas must "
                "be able to finish this one's calls");
  }
}

std::optional<Endpoint> ReadApprovalsService(ConfigSection& root) {
  if (!root.Raw("approvals").Has("url")) return std::nullopt;
  return Endpoint::Read(root.Section("approvals"));
}

GatewayConfig ReadConfig(ConfigSection& root) {
  RejectUnsupportedFeatures(root);
  GatewayConfig config{
      .key_file = root.Section("identity").Path("keyFile"),
      .upstreams = ReadUpstreams(root),
      .expected_tools = root.OptionalStrings("expectedTools"),
      .grant_file = root.OptionalPath("grantFile"),
      .agents = ReadAgents(root),
      .principal_key_files = root.Paths("trustedPrincipalKeys"),
      .revoked_grants_file = root.OptionalPath("revokedGrants"),
      .policy_file = root.Path("policyFile"),
      .policy_schema_file = root.OptionalPath("policySchemaFile"),
      .database = PostgresPlace::Read(root)};
  ReadReceiptsPlace(root, config);
  const std::string mode = root.OptionalString("mode").value_or("enforce");
  config.observe = mode == "observe";
  if (!config.observe && mode != "enforce") {
    root.Reject("mode", R"(must be "enforce" or "observe")");
  }
  config.precommit = ReadToolList(root, "precommit");
  config.continuations = ReadToolList(root, "continuations");
  if (root.Has("http")) config.http = ReadHttp(root.Section("http"));
  config.max_request_bytes =
      root.Integer("maxRequestBytes", mcp::kDefaultMessageBytes, 1024,
                   mcp::kMaxMessageBytes);
  config.requests_per_second = root.Integer(
      "requestsPerSecond", config.requests_per_second, 1, 10'000'000);
  config.strict = root.Bool("strict", false);
  config.capture = CaptureConfig::Read(root);
  const std::optional<Endpoint> service = ReadApprovalsService(root);
  if (service) {
    config.approvals = *service;
  } else if (root.Has("approvals")) {
    config.approvals = ApprovalsConfig::Read(root.Section("approvals"));
  }
  if (root.Has("operations")) {
    config.payments = PaymentsConfig::Read(root.Section("operations"), service);
  }
  CheckReconcileTools(root, config);
  config.facts = ReadFacts(root, config);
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
  return config;
}

Result<std::vector<AgentConfig>> GatewayConfig::LoadAgents(
    FileSystem& files, const std::string& path) {
  ASSIGN_OR_RETURN(const auto file, ConfigFile::Load(files, path));
  std::vector<AgentConfig> agents = ReadAgents(file->root());
  RETURN_IF_ERROR(file->FinishPart());
  return agents;
}

Result<PaymentsConfig> GatewayConfig::LoadPayments(FileSystem& files,
                                                   const std::string& path) {
  ASSIGN_OR_RETURN(const auto file, ConfigFile::Load(files, path));
  ConfigSection& root = file->root();
  if (!root.Has("operations")) return PaymentsConfig();
  PaymentsConfig payments = PaymentsConfig::Read(root.Section("operations"),
                                                 ReadApprovalsService(root));
  RETURN_IF_ERROR(file->FinishPart());
  return payments;
}

std::vector<std::string> GatewayConfig::Warnings() const {
  std::vector<std::string> warnings;
  if (std::holds_alternative<RemoteLogConfig>(log) && precommit.empty() &&
      !strict) {
    warnings.push_back(path +
                       ": precommit is empty, so the log hears of a call only "
                       "after it has run");
  }
  return warnings;
}

Status GatewayConfig::CheckToolNames(
    const std::vector<std::string>& offered) const {
  std::vector<std::string> problems;
  const auto check = [&](std::string_view place, std::string_view tool) {
    if (std::ranges::contains(offered, tool) ||
        std::ranges::contains(expected_tools, tool)) {
      return;
    }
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
  for (const std::string& tool : continuations) {
    if (tool != kEveryTool) check("continuations", tool);
  }
  for (size_t i = 0; i < payments.rules.size(); ++i) {
    check(Format("operations.tools[{}].tool", i), payments.rules[i].tool);
    check(Format("operations.tools[{}].reconcile.tool", i),
          payments.rules[i].reconcile.tool);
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
  return Lists(precommit, tool);
}

bool GatewayConfig::Continues(std::string_view tool) const {
  return Lists(continuations, tool);
}

}  // namespace custody
