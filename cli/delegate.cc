#include <memory>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/common.h"
#include "core/text/unicode.h"
#include "platform/clock/clock.h"
#include "platform/files/evidence_files.h"
#include "platform/files/files.h"

namespace custody::cli {
namespace {

struct Options {
  std::string key_file;
  std::string parent_file;
  std::vector<std::string> principal_keys;
  GrantFlags grant;
};

Result<int> Run(const Options& options) {
  FileSystem& files = RealFileSystem();
  ASSIGN_OR_RETURN(const json::Value text,
                   ReadJsonFile(files, options.parent_file));
  const auto envelope = Envelope::FromJson(text);
  if (!envelope || envelope->payload_type != kGrantPayloadType) {
    return Fail("the parent grant is not a delegation");
  }
  ASSIGN_OR_RETURN(
      const Grant parent,
      InContext(options.parent_file, Grant::FromEnvelope(*envelope)));
  if (!options.principal_keys.empty()) {
    ASSIGN_OR_RETURN(const auto principals, LoadPublicKeys<PrincipalKeys>(
                                                files, options.principal_keys));
    RETURN_IF_ERROR(InContext(options.parent_file,
                              VerifiedGrant::Verify(*envelope, principals)));
  }

  ASSIGN_OR_RETURN(Grant grant, options.grant.ToGrant(SystemClock().Now(),
                                                      parent.expires_at));
  grant.principal = parent.principal;
  grant.parent = *envelope;
  RETURN_IF_ERROR(options.grant.Issue(grant, options.key_file));
  return Finish(
      Printable(Format(
          "delegated to {}: scopes [{}] until {}, under {}'s grant from {}",
          grant.agent, Join(grant.scopes, ", "),
          FormatInstant(grant.expires_at), parent.agent, parent.principal)) +
      "\n");
}

}  // namespace

void AddDelegate(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.AddSubcommand(
      "delegate", "Pass part of a grant on to a sub-agent");
  command
      .Add("--key", "KEY", options->key_file,
           "The delegating agent's private key, which the parent grant names")
      .Required();
  command.Add("--parent", "FILE", options->parent_file, "That agent's grant")
      .Required();
  options->grant.AddTo(command, "until the parent ends");
  command.Add("--principal-key", "PUB", options->principal_keys,
              "Also check that this principal signed the start of the chain");
  command.SetFooter(
      "The new grant cannot exceed its parent's scopes or window. A chain "
      "holds at\n"
      "most four grants.\n\n"
      "Example:\n"
      "  agent-custody delegate --key support-agent.key --parent grant.json "
      "\\\n"
      "    --agent lookup-agent --scopes orders.get --out sub-grant.json");
  command.SetAction([options] { return Run(*options); });
}

}  // namespace custody::cli
