#include "client/monitor/log_export.h"

#include <memory>

#include "cli/commands.h"
#include "cli/monitor_flags.h"
#include "cli/progress_bar.h"
#include "core/merkle/tenancy.h"
#include "platform/config/secret.h"

namespace custody::cli {
namespace {

struct Options {
  MonitorFlags log;
  LogExportOptions copy;
  std::string token_variable;
  bool plain_http = false;
  bool json = false;
};

Result<int> Run(Options& options) {
  LogExportOptions& copy = options.copy;
  ASSIGN_OR_RETURN(copy.log, options.log.LogUrl());
  if (!copy.log.IsProtected() && !options.plain_http) {
    return Fail(
        "--log-url is plain http beyond loopback, so the token would cross the "
        "network unencrypted; use https, or add --plain-http");
  }
  ASSIGN_OR_RETURN(copy.log_keyids, options.log.PinnedKeyids());
  if (copy.tenant) RETURN_IF_ERROR(ReadTenants({*copy.tenant}, copy.log));
  for (const std::string& month : copy.months) {
    RETURN_IF_ERROR(InContext("--month", CheckMonth(month)));
  }
  ASSIGN_OR_RETURN(
      copy.token, InContext("--token-env", ReadSecret(options.token_variable)));
  ASSIGN_OR_RETURN(const LogExport result,
                   ExportLog(copy, SystemClock(), ProgressBar("leaves")));
  return Finish(options.json ? ShowJson(result.ToJson()) : result.ToText(),
                result.ok() ? 0 : 1);
}

}  // namespace

void AddLogExport(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.AddSubcommand(
      "log-export", "Copy a tenant's log, and check that it adds up");
  options->log.AddTo(command);
  command.Add("--tenant", "NAME", options->copy.tenant, "Whose log");
  command
      .Add("--token-env", "NAME", options->token_variable,
           "The variable that holds the tenant's token")
      .Required();
  command
      .Add("--out", "DIR", options->copy.out_dir,
           "Where to write; the log must extend an earlier export there")
      .Required();
  command.Add("--month", "YYYY-MM", options->copy.months,
              "Usage to fetch; this month and the last by default");
  command.AddSwitch("--plain-http", options->plain_http,
                    "Send the token without TLS");
  command.AddSwitch("--json", options->json, "Print the summary as JSON");
  command.SetFooter(
      "Exits with 0 only if everything adds up.\n\n"
      "Example:\n"
      "  agent-custody log-export --log-url https://log.example.com --tenant "
      "acme \\\n"
      "    --token-env LOG_TOKEN --out custody-export");
  command.SetAction([options] { return Run(*options); });
}

}  // namespace custody::cli
