#include "client/monitor/log_check.h"

#include <memory>

#include "cli/commands.h"
#include "cli/monitor_flags.h"
#include "cli/trust.h"
#include "platform/files/evidence_files.h"

namespace custody::cli {
namespace {

struct Options {
  MonitorFlags log;
  std::optional<std::string> checkpoints_url;
  std::optional<std::string> witness_url;
  std::vector<std::string> witness_keys;
  std::vector<std::string> tenants;
  std::optional<double> max_lag;
  std::optional<std::string> state_file;
  bool json = false;
};

Result<int> Run(const Options& options) {
  LogCheckOptions check{.state_file = options.state_file};
  ASSIGN_OR_RETURN(check.log, options.log.LogUrl());
  ASSIGN_OR_RETURN(check.log_keyids, options.log.PinnedKeyids());
  ASSIGN_OR_RETURN(check.checkpoints,
                   ReadUrl("--checkpoints-url", options.checkpoints_url));
  ASSIGN_OR_RETURN(check.witness,
                   ReadUrl("--witness-url", options.witness_url));
  ASSIGN_OR_RETURN(
      check.witness_keys,
      LoadPublicKeys<KeySet>(RealFileSystem(), options.witness_keys));
  if (check.witness && options.witness_keys.empty()) {
    RETURN_IF_ERROR(
        CheckKeySource("--witness-url", *check.witness, "give --witness-key"));
  }
  ASSIGN_OR_RETURN(check.tenants, ReadTenants(options.tenants, check.log));
  if (options.max_lag) {
    ASSIGN_OR_RETURN(check.max_lag, ReadLifetime("--max-lag", *options.max_lag,
                                                 std::chrono::seconds(1)));
  }
  ASSIGN_OR_RETURN(const LogHealth health, CheckLog(check, SystemClock()));
  return Finish(options.json ? ShowJson(health.ToJson()) : health.ToText(),
                health.ok() ? 0 : 1);
}

}  // namespace

void AddLogCheck(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.AddSubcommand(
      "log-check", "Probe a log, its checkpoints and its witness from outside");
  options->log.AddTo(command);
  command.Add("--checkpoints-url", "URL", options->checkpoints_url,
              "Where the checkpoints are published");
  const Flag witness = command.Add("--witness-url", "URL", options->witness_url,
                                   "Where a witness publishes");
  command
      .Add("--witness-key", "PUB", options->witness_keys,
           "Its key, in place of those that it lists")
      .Needs(witness);
  command.Add("--tenant", "NAME", options->tenants,
              "A log to check; may be repeated");
  command.Add("--max-lag", "SECONDS", options->max_lag,
              "How far checkpoints and the witness may trail (900)");
  command.Add(
      "--state", "FILE", options->state_file,
      "Remember each head and its key here, for the next run to extend");
  command.AddSwitch("--json", options->json, "Print {ok, checks}");
  command.SetFooter(
      "Exits with 0 only if every check passes.\n\n"
      "Example:\n"
      "  agent-custody log-check --log-url https://log.example.com --state "
      "seen.json");
  command.SetAction([options] { return Run(*options); });
}

}  // namespace custody::cli
