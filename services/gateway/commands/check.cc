#include <algorithm>
#include <map>
#include <memory>
#include <ranges>
#include <set>
#include <utility>

#include "core/json/write.h"
#include "core/text/plural.h"
#include "core/text/suggest.h"
#include "core/text/unicode.h"
#include "core/verify/text_report.h"
#include "platform/files/evidence_files.h"
#include "platform/markers/store_identity.h"
#include "services/approvals/local_approvals.h"
#include "services/approvals/operations/local_operations.h"
#include "services/gateway/agreement.h"
#include "services/gateway/commands/commands.h"
#include "services/gateway/evidence/store_memory.h"
#include "services/gateway/serving/callers.h"

namespace custody {
namespace {

struct Options {
  std::string config_file;
  bool json = false;
};

Status Claim(std::set<std::string>& taken, const std::string& credential) {
  if (taken.insert(credential).second) return {};
  return Fail("an earlier entry of agents has the same; give each its own");
}

// For the answer of another service, whose error says which and where it is.
template <typename T>
Result<T> WithAdvice(Result<T> answer) {
  if (FailedWith(answer, ErrorCode::kUnavailable)) {
    answer.error().message +=
        "; make sure that it is running and ready, and that its url and TLS "
        "settings are right";
  }
  return answer;
}

// Does what start-up does, but for anything that would create or change a file.
// The report's notes are the warnings.
class Checker {
 public:
  Checker(GatewayParts parts, Report& report)
      : parts_(std::move(parts)), report_(report) {}

  void Run() {
    CheckGrants();
    CheckCallers();
    if (CheckUpstreams()) {
      report_.Add("rules name tools that exist",
                  parts_.config.CheckToolNames(parts_.catalog->names()));
      WarnOfUnknownNames();
    }
    CheckApprovals();
    report_.Add("stores are as they were left", CheckLocalStores());
    CheckRemoteStores();
  }

 private:
  // `agents` are those whose entries name the file.
  void CheckGrant(const std::string& path,
                  const std::set<std::string>& agents) {
    auto grant = parts_.LoadUsableGrant(path);
    for (const std::string& agent : agents) {
      if (grant && grant->grant().agent != agent) {
        grant = Fail("it is for agent {}, not {}",
                     json::Quote(grant->grant().agent), json::Quote(agent));
      }
    }
    if (report_.Add(
            "grant " + path, grant,
            grant ? "until " + FormatInstant(grant->grant().expires_at) : "")) {
      scopes_.insert_range(grant->grant().scopes);
    }
  }

  void CheckGrants() {
    const GatewayConfig& config = parts_.config;
    std::map<std::string, std::set<std::string>> agents_by_file;
    if (config.grant_file) agents_by_file.try_emplace(*config.grant_file);
    for (const AgentConfig& agent : config.agents) {
      if (agent.grant_file) {
        agents_by_file[*agent.grant_file].insert(agent.agent);
      }
    }
    for (const auto& [path, agents] : agents_by_file) CheckGrant(path, agents);
  }

  void CheckCallers() {
    const GatewayConfig& config = parts_.config;
    std::set<std::string> tokens;
    std::set<std::string> certificates;
    for (const AgentConfig& agent : config.agents) {
      if (agent.certificate_name) {
        report_.Add("certificate of " + agent.agent,
                    Claim(certificates, *agent.certificate_name));
      } else {
        report_.Add("token of " + agent.agent,
                    TokenDigestOf(agent).and_then([&](const Hash& digest) {
                      return Claim(tokens, digest.Hex());
                    }));
      }
    }
    if (!config.grant_file && config.agents.empty()) {
      report_.Add("some agent can call", false,
                  "give grantFile for stdio, or agents for the network");
    }
  }

  bool CheckUpstreams() {
    bool all = true;
    for (const UpstreamConfig& upstream : parts_.config.upstreams) {
      const size_t before = parts_.catalog->names().size();
      const Status started = parts_.catalog->Add(
          upstream, MakeUpstream(parts_.runtime.loop, upstream));
      all &= report_.Add(
          "upstream " + json::Quote(upstream.name), started,
          Format("{}{}",
                 Counted(parts_.catalog->names().size() - before, "tool"),
                 std::holds_alternative<RestApi>(upstream.server)
                     ? "; the API was not called"
                     : ""));
    }
    return all;
  }

  void WarnOfUnknownNames() {
    std::vector<std::string> offered = parts_.catalog->names();
    offered.append_range(parts_.config.expected_tools);
    const auto warn = [&](std::string_view who, const std::string& tool) {
      if (std::ranges::contains(offered, tool)) return;
      report_.notes.push_back(Format("{} names {}, which no upstream offers{}",
                                     who, json::Quote(tool),
                                     DidYouMean(tool, offered)));
    };
    for (const std::string& tool : scopes_) warn("a grant", tool);
    for (const std::string& tool : parts_.policy->Current()->NamedTools()) {
      warn("the policy", tool);
    }
    for (const FactRule& fact : parts_.config.facts) {
      const auto tool = parts_.catalog->Find(fact.tool);
      if (tool == nullptr) continue;
      const RestTool* rest = tool->owner.FindRestTool(fact.tool);
      if (rest != nullptr
              ? rest->method != "GET"
              : tool->definition["annotations"]["readOnlyHint"].boolean() ==
                    false) {
        report_.notes.push_back(
            Format("fact {} calls {} before any decision, and that tool may do "
                   "more than read",
                   json::Quote(fact.name), json::Quote(fact.tool)));
      }
    }
  }

  Result<ApprovalSettings> ApprovalSettingsInForce() {
    if (const auto* embedded =
            std::get_if<ApprovalsConfig>(&parts_.config.approvals)) {
      return LocalApprovals::SettingsOf(parts_.runtime, *embedded);
    }
    ASSIGN_OR_RETURN(const auto service, OpenApprovals(parts_));
    return WithAdvice(parts_.runtime.loop.Run(service->GetSettings()));
  }

  void CheckApprovals() {
    if (std::holds_alternative<std::monostate>(parts_.config.approvals)) return;
    report_.Add("approvals", ApprovalSettingsInForce().and_then(
                                 [&](const ApprovalSettings& settings) {
                                   return CheckApprovalSettings(
                                       parts_, settings, report_.notes);
                                 }));
  }

  void CheckRemoteStores() {
    EventLoop& loop = parts_.runtime.loop;
    if (std::holds_alternative<Endpoint>(parts_.config.payments.store)) {
      report_.Add("operations service",
                  OpenOperations(parts_.runtime, parts_.config.payments)
                      .and_then([&](const auto& store) {
                        return WithAdvice(loop.Run(store->GetSettings()));
                      })
                      .and_then([&](const auto& settings) {
                        return CheckBudgetSettings(parts_, settings);
                      }));
    }
    if (!std::holds_alternative<RemoteLogConfig>(parts_.config.log)) return;
    const auto log = OpenLog(parts_);
    const Status answered =
        log ? WithAdvice(loop.Run((*log)->CheckHead())) : StatusOf(log);
    if (report_.Add("log answers", answered, "nothing was appended") &&
        !std::holds_alternative<std::monostate>(parts_.config.approvals) &&
        loop.Run((*log)->DropsLeadingLeaves())) {
      report_.notes.emplace_back(kDropsSpentLeaves);
    }
  }

  Status CheckLocalStores() {
    const GatewayConfig& config = parts_.config;
    FileSystem& files = parts_.runtime.files;
    StoreMemory memory(files, JournalsDirectory(config.receipts_dir), "");
    if (config.database) RETURN_IF_ERROR(CheckPostgres(*config.database));
    if (const auto* embedded = std::get_if<ApprovalsConfig>(&config.approvals);
        embedded != nullptr && !embedded->database &&
        memory.KnowsSpentStore()) {
      RETURN_IF_ERROR(memory.CheckSpentStore(
          StoreIdentity::Read(files, embedded->used_dir.value())
              .value_or(StoreIdentity())
              .id));
    }
    if (const auto* embedded =
            std::get_if<OperationStoreConfig>(&config.payments.store);
        embedded != nullptr && embedded->postgres) {
      RETURN_IF_ERROR(CheckPostgres(*embedded->postgres));
    } else if (embedded != nullptr) {
      ASSIGN_OR_RETURN(const std::string id,
                       PeekOperationStore(embedded->database.value()));
      if (memory.KnowsOperationStore()) {
        RETURN_IF_ERROR(memory.CheckOperationStore(id));
      }
    }
    if (!config.revoked_grants_file) return {};
    if (!files.Stamp(*config.revoked_grants_file)) {
      report_.notes.push_back(
          Format("revokedGrants names {}, which does not exist",
                 *config.revoked_grants_file));
    }
    return memory.CheckRevocationFile(*config.revoked_grants_file,
                                      /*lists_any=*/false);
  }

  GatewayParts parts_;
  Report& report_;
  std::set<std::string> scopes_;
};

void Check(Runtime runtime, const std::string& path, Report& report) {
  auto config = GatewayConfig::Load(runtime.files, path);
  if (!config) {
    for (const auto line : std::views::split(config.error().message, '\n')) {
      report.Add("config", false, std::ranges::to<std::string>(line));
    }
    return;
  }
  report.Add("config", true, path);
  report.notes = config->Warnings();
  if (config->observe) {
    report.notes.emplace_back(
        "mode is observe, so a call that the policy denies still runs");
  }
  const bool keys =
      report.Add("keys", LoadPrivateKey(runtime.files, config->key_file)
                             .and_then([&](const PrivateKey&) {
                               return LoadPublicKeys<PrincipalKeys>(
                                   runtime.files, config->principal_key_files);
                             }));
  if (!report.Add("policy", OpenPolicy(runtime, *config)) || !keys) return;
  auto parts = LoadParts(runtime, *std::move(config));
  if (!parts) {
    report.Add("keys", parts);
    return;
  }
  if (!parts->policy->Current()->has_permit()) {
    report.notes.emplace_back(kNoPermit);
  }
  Checker(*std::move(parts), report).Run();
}

Result<int> Run(const Options& options) {
  Report report;
  ProcessRuntime process;
  Check(process.get(), options.config_file, report);
  std::string text;
  if (options.json) {
    text = ShowJson(json::Object()
                        .Set("ok", report.ok())
                        .Set("checks", report.ToJson().Take("checks"))
                        .Set("warnings", report.notes));
  } else {
    text = FormatChecks(report);
    for (const std::string& warning : report.notes) {
      text += Format("WARN  {}\n", Printable(warning));
    }
    text += report.ok() ? "\nRESULT: CONFIG OK\n"
                        : "\nRESULT: CONFIG HAS PROBLEMS\n";
  }
  return Finish(text, report.ok() ? 0 : 1);
}

}  // namespace

void AddCheckCommand(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.AddSubcommand(
      "check", "Test a config, its policy and its upstreams without serving");
  AddConfigFlag(command, options->config_file);
  command.AddSwitch("--json", options->json, "Print {ok, checks, warnings}");
  command.SetFooter(
      "It starts each MCP upstream to list its tools, calls no tool and writes "
      "no file.\n\n"
      "Example:\n  agent-custody check --config custody/gateway.json");
  command.SetAction([options] { return Run(*options); });
}

}  // namespace custody
