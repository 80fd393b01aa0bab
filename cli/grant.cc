#include <memory>
#include <string>

#include "cli/commands.h"
#include "cli/common.h"
#include "platform/clock/clock.h"

namespace custody::cli {
namespace {

struct Options {
  std::string key_file;
  std::string principal;
  GrantFlags grant;
};

Result<int> Run(const Options& options) {
  const Instant now = SystemClock().Now();
  ASSIGN_OR_RETURN(Grant grant,
                   options.grant.ToGrant(now, now + std::chrono::hours(24)));
  grant.principal = options.principal;
  RETURN_IF_ERROR(options.grant.Issue(grant, options.key_file));
  return Finish(Format("wrote {}\n", options.grant.out));
}

}  // namespace

void AddGrant(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.AddSubcommand(
      "grant", "Let an agent use some tools on a principal's behalf");
  command.Add("--key", "KEY", options->key_file, "The principal's private key")
      .Required();
  command
      .Add("--principal", "ID", options->principal,
           "On whose behalf the agent acts")
      .Required();
  options->grant.AddTo(command, "24");
  command.SetFooter(
      "Example:\n"
      "  agent-custody grant --key principal.key --principal user_456 \\\n"
      "    --agent support-agent --scopes orders.get,stripe.refund --out "
      "grant.json");
  command.SetAction([options] { return Run(*options); });
}

}  // namespace custody::cli
