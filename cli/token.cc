#include <filesystem>
#include <memory>
#include <utility>

#include "cli/commands.h"
#include "cli/common.h"
#include "core/json/write.h"
#include "core/text/plural.h"
#include "core/text/unicode.h"
#include "platform/files/evidence_files.h"
#include "platform/files/files.h"
#include "platform/http/url.h"

namespace custody::cli {
namespace {

namespace fs = std::filesystem;

struct Options {
  std::string config_file;
  std::optional<std::string> grant_file;
  std::string url = "http://127.0.0.1:8790/mcp";
  std::optional<std::string> revoke;
};

// Keeps the file's permissions, since the gateway may run as another user.
Status Rewrite(const fs::path& path, json::Value config, json::Array agents) {
  config.object()->Set("agents", std::move(agents));
  ASSIGN_OR_RETURN(Draft draft,
                   Draft::Create(RealFileSystem(), path, Access::kOwnerOnly));
  RETURN_IF_ERROR(RealFileSystem().CopyOwnerAndMode(path, draft.path()));
  return std::move(draft).ReplaceDurably(path, json::Pretty(config) + "\n");
}

Result<int> Revoke(const std::string& agent, const fs::path& path,
                   json::Value config) {
  json::Array agents = config["agents"].items();
  const size_t count = std::erase_if(agents, [&](const json::Value& entry) {
    return entry["agent"].text() == agent && entry.Has("tokenSha256");
  });
  if (count == 0) {
    return Fail("{} has no token for agent {}", path.native(),
                json::Quote(agent));
  }
  RETURN_IF_ERROR(Rewrite(path, std::move(config), std::move(agents)));
  return Finish(
      Printable(Format("revoked {} of {}", Counted(count, "token"), agent)) +
      "\n");
}

Result<int> Issue(const Options& options, const fs::path& path,
                  json::Value config) {
  ASSIGN_OR_RETURN(const Url url, InContext("--url", Url::Parse(options.url)));
  if (!url.IsProtected()) {
    return Fail(
        "--url is plain http beyond loopback, which would expose the token; "
        "use https");
  }
  // The gateway resolves a path against the config as it was named, link or
  // not.
  const fs::path directory = fs::absolute(options.config_file).parent_path();
  const std::string grant_file = options.grant_file
                                     ? fs::absolute(*options.grant_file)
                                           .lexically_proximate(directory)
                                           .native()
                                     : std::string(config["grantFile"].text());
  if (grant_file.empty()) {
    return Fail("the config has no grantFile; give --grant");
  }
  const std::string grant_path = JoinPath(directory.native(), grant_file);
  ASSIGN_OR_RETURN(const Envelope envelope,
                   LoadEnvelope(RealFileSystem(), grant_path));
  std::vector<std::string> key_files;
  for (const json::Value& name : config["trustedPrincipalKeys"].items()) {
    key_files.push_back(JoinPath(directory.native(), name.text()));
  }
  ASSIGN_OR_RETURN(const auto principals,
                   LoadPublicKeys<PrincipalKeys>(RealFileSystem(), key_files));
  ASSIGN_OR_RETURN(
      const auto verified,
      InContext(grant_path + ": the gateway would not trust this grant",
                VerifiedGrant::Verify(envelope, principals)));
  const Grant& grant = verified.grant();

  const std::string token = ToHex(RandomBytes(32));
  json::Array agents = config["agents"].items();
  agents.emplace_back(json::Object()
                          .Set("agent", grant.agent)
                          .Set("tokenSha256", Sha256({token}).Hex())
                          .Set("grantFile", grant_file));
  RETURN_IF_ERROR(Rewrite(path, std::move(config), std::move(agents)));
  WriteStderr(PrintableLines(
      Format("Added a token for agent {} to {}, which holds only its digest.\n"
             "It is shown once, in this entry for the agent's MCP client:\n\n",
             json::Quote(grant.agent), options.config_file)));
  json::Object entry =
      json::Object()
          .Set("type", "http")
          .Set("url", options.url)
          .Set("headers",
               json::Object().Set("Authorization", "Bearer " + token));
  return Finish(ShowJson(json::Object().Set(
      "mcpServers", json::Object().Set("custody", std::move(entry)))));
}

Result<int> Run(const Options& options) {
  FileSystem& files = RealFileSystem();
  RETURN_IF_ERROR(files.Stamp(options.config_file));
  const fs::path path = fs::canonical(options.config_file);
  // Two at once would each write the file without the other's entry.
  ASSIGN_OR_RETURN(
      const auto lock,
      files.Open(path.parent_path(), OpenMode::kRead, Access::kDefault));
  RETURN_IF_ERROR(lock->Lock());
  ASSIGN_OR_RETURN(json::Value config, ReadJsonFile(files, path));
  if (!config.Has("identity") ||
      (config.Has("agents") && config["agents"].array() == nullptr)) {
    return Fail("{} is not a gateway's config", options.config_file);
  }
  return options.revoke ? Revoke(*options.revoke, path, std::move(config))
                        : Issue(options, path, std::move(config));
}

}  // namespace

void AddToken(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.AddSubcommand(
      "token", "Let an agent call the gateway over HTTP or gRPC");
  command
      .Add("--config", "FILE", options->config_file,
           "The gateway.json to add it to")
      .Required();
  const Flag grant =
      command.Add("--grant", "FILE", options->grant_file,
                  "The agent's grant (default: the config's grantFile)");
  command.Add("--url", "URL", options->url,
              "Where the agent reaches the gateway");
  command
      .Add("--revoke", "AGENT", options->revoke,
           "Remove that agent's tokens instead")
      .Excludes(grant);
  command.SetFooter(
      "It prints the entry for the agent's MCP client. A running gateway takes "
      "up\n"
      "the change within a second.\n\n"
      "Example:\n  agent-custody token --config custody/gateway.json");
  command.SetAction([options] { return Run(*options); });
}

}  // namespace custody::cli
