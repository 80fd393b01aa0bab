#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/commands.h"
#include "cli/common.h"
#include "cli/site.h"
#include "client/keys.h"
#include "core/json/write.h"
#include "core/text/plural.h"
#include "core/text/suggest.h"
#include "core/text/unicode.h"
#include "platform/clock/clock.h"
#include "platform/files/evidence_files.h"
#include "platform/files/files.h"
#include "platform/process/signals.h"
#include "services/gateway/upstream/mcp_connection.h"
#include "services/gateway/upstream/stdio_transport.h"

namespace custody::cli {
namespace {

struct Options {
  std::vector<std::string> server;
  std::string directory = "custody";
  std::string principal = "owner";
  std::string agent = "assistant";
  std::vector<std::string> protect;
  std::vector<std::string> approval_keys;
  std::string min_approvers = "1";
  std::optional<std::string> principal_key;
  std::optional<std::string> keys_directory;
  std::vector<std::string> environment;
  std::optional<double> ttl_hours;
};

Result<std::string> RealPath(const std::string& path) {
  std::error_code error;
  const auto absolute = std::filesystem::absolute(path, error);
  std::string real =
      error ? "" : std::filesystem::weakly_canonical(absolute, error);
  if (error) return Fail("cannot resolve {}: {}", path, error.message());
  return real;
}

Result<CommandLine> ServerCommand(const Options& options) {
  CommandLine command{
      .program = options.server.front(),
      .args = {options.server.begin() + 1, options.server.end()}};
  // An MCP client starts the gateway in a directory of its own choosing.
  ASSIGN_OR_RETURN(command.directory, RealPath("."));
  for (const std::string& entry : options.environment) {
    const size_t equals = entry.find('=');
    if (equals == 0 || equals == std::string::npos) {
      return Fail("--env takes NAME=VALUE");
    }
    command.environment[entry.substr(0, equals)] = entry.substr(equals + 1);
  }
  return command;
}

Result<std::vector<json::Value>> AskForTools(const CommandLine& command) {
  SurviveBrokenPipes();
  EventLoop loop;
  const auto start = [&] { return StartStdioTransport(loop, command, {}, {}); };
  ASSIGN_OR_RETURN(
      const auto server,
      InContext(Format("{} did not start as an MCP server", command.program),
                McpConnection::Open(loop, {.make_transport = start})));
  ASSIGN_OR_RETURN(auto tools, InContext("cannot list the server's tools",
                                         loop.Run(server->ListTools())));
  if (tools.empty()) {
    return Fail("the server offers no tools, so there is nothing to guard");
  }
  return tools;
}

Status ChooseTools(const Options& options,
                   const std::vector<json::Value>& tools, Site& site) {
  for (const json::Value& tool : tools) {
    const std::string& name =
        site.grant.scopes.emplace_back(tool["name"].text());
    if (tool["annotations"]["readOnlyHint"].boolean() != true) {
      site.protected_tools.push_back(name);
    }
  }
  if (options.protect.empty()) return {};
  site.protected_tools.clear();
  for (const std::string& name : options.protect) {
    if (name != kEveryTool && !site.grant.Covers(name)) {
      return Fail("--protect: the server offers no tool {}{}",
                  json::Quote(name), DidYouMean(name, site.grant.scopes));
    }
    if (!std::ranges::contains(site.protected_tools, name)) {
      site.protected_tools.push_back(name);
    }
  }
  return {};
}

// People's private keys stay outside the directory, which the gateway can read.
class PersonalKeys {
 public:
  PersonalKeys(const Options& options, std::string site_directory)
      : options_(options), site_directory_(std::move(site_directory)) {}

  Result<std::string> PathFor(const std::string& role) const {
    if (role == "principal" && options_.principal_key) {
      return Outside(*options_.principal_key);
    }
    const char* config = std::getenv("XDG_CONFIG_HOME");
    const char* home = std::getenv("HOME");
    std::string directory = options_.keys_directory.value_or("");
    if (directory.empty() && config != nullptr && *config != '\0') {
      directory = JoinPath(config, "agent-custody/keys");
    } else if (directory.empty() && home != nullptr) {
      directory = JoinPath(home, ".config/agent-custody/keys");
    }
    if (directory.empty()) {
      return Fail("HOME is not set; say where keys go with --keys-dir");
    }
    return Outside(KeyPairFiles::In(directory, role).private_path);
  }

  Result<PrivateKey> LoadOrCreate(const std::string& role) const {
    ASSIGN_OR_RETURN(const std::string path, PathFor(role));
    auto key = LoadPrivateKey(RealFileSystem(), path);
    if (!FailedWith(key, ErrorCode::kNotFound) ||
        (role == "principal" && options_.principal_key)) {
      return key;
    }
    return CreateKeyPair(KeyPairFiles::In(ParentOf(path), role));
  }

 private:
  Result<std::string> Outside(const std::string& path) const {
    ASSIGN_OR_RETURN(std::string real, RealPath(path));
    if (!real.starts_with(JoinPath(site_directory_, ""))) return real;
    return Fail(
        "{} would be a person's private key inside the gateway's directory {}; "
        "choose another --dir, or keep it elsewhere with --keys-dir",
        real, site_directory_);
  }

  const Options& options_;
  const std::string site_directory_;
};

Result<Site> PlanSite(const Options& options) {
  Site site{.min_approvers = options.min_approvers == "2" ? 2 : 1};
  ASSIGN_OR_RETURN(site.directory, RealPath(options.directory));
  RETURN_IF_ERROR(site.CheckVacant());
  ASSIGN_OR_RETURN(
      site.approvers,
      LoadPublicKeys<ApproverKeys>(RealFileSystem(), options.approval_keys));
  if (options.min_approvers != "1" &&
      (options.min_approvers != "2" || site.approvers.keys().size() < 2)) {
    return Fail(
        "--min-approvers must be 1, or 2 with a different --approval-key for "
        "each person");
  }
  ASSIGN_OR_RETURN(const Duration lifetime,
                   ReadLifetime("--ttl-hours", options.ttl_hours.value_or(720),
                                std::chrono::hours(1)));
  const Instant now = SystemClock().Now();
  site.grant = {.principal = options.principal,
                .agent = options.agent,
                .issued_at = now,
                .expires_at = now + lifetime};
  ASSIGN_OR_RETURN(site.server, ServerCommand(options));
  ASSIGN_OR_RETURN(const auto tools, AskForTools(site.server));
  RETURN_IF_ERROR(ChooseTools(options, tools, site));
  return site;
}

Result<int> Run(const Options& options) {
  ASSIGN_OR_RETURN(const std::string self, SiblingProgram("agent-custody"));
  ASSIGN_OR_RETURN(Site site, PlanSite(options));
  const PersonalKeys people(options, site.directory);
  ASSIGN_OR_RETURN(const PrivateKey principal,
                   people.LoadOrCreate("principal"));
  std::string private_keys =
      Format("  principal  {}\n", *people.PathFor("principal"));
  if (site.approvers.keys().empty() && !site.protected_tools.empty()) {
    ASSIGN_OR_RETURN(const PrivateKey approver,
                     people.LoadOrCreate("approver"));
    site.approvers.Add(approver.public_key());
    private_keys += Format("  approver   {}\n", *people.PathFor("approver"));
  }
  RETURN_IF_ERROR(site.Write(principal));

  WriteStderr(PrintableLines(Format(
      "Wrote {}, with a grant for {} until {}.\n"
      "Tools that need approval: {}\n\n"
      "Private keys, kept outside that directory:\n{}"
      "An agent that can read those, or write as the gateway's user, "
      "can get round\n"
      "the gateway: see docs/security.md.\n\n"
      "A call that needs approval opens a request. To see and sign those:\n\n"
      "  agent-custody approvals list --config {}\n"
      "  agent-custody approvals approve ID --config {} --key KEY\n\n"
      "To check the receipts:\n\n"
      "  agent-custody verify --markdown {} --trust {}\n\n"
      "Put this in your MCP client's config, in place of the server's "
      "own entry:\n\n",
      site.directory, Counted(site.grant.scopes.size(), "tool"),
      FormatInstant(site.grant.expires_at),
      site.protected_tools.empty()
          ? "none, as all say that they only read (see --protect)"
          : Join(site.protected_tools, ", "),
      private_keys, site.ConfigPath(), site.ConfigPath(),
      JoinPath(site.directory, "receipts"), site.TrustPath())));
  const std::vector<std::string> args = {"gateway", "--config",
                                         site.ConfigPath()};
  json::Object entry = json::Object().Set("command", self).Set("args", args);
  return Finish(json::Pretty(json::Object().Set(
                    "mcpServers", json::Object().Set(NameOf(site.directory),
                                                     std::move(entry)))) +
                "\n");
}

}  // namespace

void AddInit(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command =
      program.AddSubcommand("init", "Set up a gateway around an MCP server");
  command
      .Add("server", "COMMAND", options->server,
           "The server's command and arguments, after --")
      .Required();
  command.Add("--dir", "DIR", options->directory,
              "Where to write keys, grant, policy and config");
  command.Add("--principal", "ID", options->principal,
              "On whose behalf the agent acts");
  command.Add("--agent", "ID", options->agent, "The agent's name in receipts");
  command.Add("--protect", "TOOL", options->protect,
              "A tool that needs approval, or * (default: each that the server "
              "does not mark read-only)");
  command.Add("--approval-key", "PUB", options->approval_keys,
              "An approver's public key (default: a key in --keys-dir)");
  command.Add("--min-approvers", "N", options->min_approvers,
              "How many must sign: 1 or 2");
  command.Add(
      "--principal-key", "KEY", options->principal_key,
      "The private key that signs the grant (default: a key in --keys-dir)");
  command.Add(
      "--keys-dir", "DIR", options->keys_directory,
      "Where those default keys are kept, and made if missing (default: "
      "~/.config/agent-custody/keys)");
  command.Add(
      "--env", "NAME=VALUE", options->environment,
      "A variable for the server, which inherits only a few, such as PATH");
  command.Add("--ttl-hours", "N", options->ttl_hours,
              "How long the grant lasts (default: 720)");
  command.SetFooter(
      "It starts the server once to list its tools, and prints the entry for "
      "your\n"
      "MCP client. --protect, --approval-key and --env may be repeated.\n\n"
      "Example:\n"
      "  agent-custody init -- npx -y @modelcontextprotocol/server-filesystem "
      "~/notes");
  command.SetAction([options] { return Run(*options); });
}

}  // namespace custody::cli
