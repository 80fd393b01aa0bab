#include "client/monitor/witness.h"

#include <algorithm>
#include <memory>

#include "cli/commands.h"
#include "cli/monitor_flags.h"
#include "core/text/unicode.h"
#include "platform/files/evidence_files.h"
#include "platform/process/signals.h"

namespace custody::cli {
namespace {

struct Options {
  MonitorFlags log;
  std::string key_file;
  std::optional<std::string> checkpoints_url;
  std::string out_dir;
  std::vector<std::string> tenants;
  std::optional<double> every;
  bool once = false;
};

Result<int> Run(const Options& options) {
  WitnessOptions setup{.out_dir = options.out_dir};
  ASSIGN_OR_RETURN(setup.log, options.log.LogUrl());
  ASSIGN_OR_RETURN(setup.log_keyids, options.log.PinnedKeyids());
  ASSIGN_OR_RETURN(setup.checkpoints,
                   ReadUrl("--checkpoints-url", options.checkpoints_url));
  ASSIGN_OR_RETURN(const auto tenants, ReadTenants(options.tenants, setup.log));
  ASSIGN_OR_RETURN(const Duration every,
                   ReadLifetime("--every", options.every.value_or(300),
                                std::chrono::seconds(1)));
  ASSIGN_OR_RETURN(PrivateKey key,
                   LoadPrivateKey(RealFileSystem(), options.key_file));
  ASSIGN_OR_RETURN(const auto witness,
                   Witness::Open(RealFileSystem(), SystemClock(),
                                 std::move(key), std::move(setup)));
  CatchStopSignals();
  while (true) {
    bool ok = true;
    for (const std::string& tenant : tenants) {
      const Testimony testimony = witness->Watch(tenant);
      ok = ok && testimony.ok();
      RETURN_IF_ERROR(WriteStdout(
          Format("{:20} {}\n", tenant, Printable(testimony.ToString()))));
    }
    if (options.once) return ok ? 0 : 1;
    if (WaitForStop(every)) return 0;
  }
}

}  // namespace

void AddWitness(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.AddSubcommand(
      "witness", "Countersign a log's checkpoints while they form one history");
  command.Add("--key", "KEY", options->key_file, "The witness's private key")
      .Required();
  options->log.AddTo(command);
  command.Add("--checkpoints-url", "URL", options->checkpoints_url,
              "Where the checkpoints are published; without it, the log's head "
              "is signed");
  command
      .Add("--out", "DIR", options->out_dir,
           "Its state and signatures, for a static host to serve")
      .Required();
  command.Add("--tenant", "NAME", options->tenants,
              "A log to watch; may be repeated");
  command.Add("--every", "SECONDS", options->every,
              "The time between cycles (300)");
  command.AddSwitch("--once", options->once, "Run one cycle, and exit");
  command.SetFooter(
      "With --once, exits with 1 if it refused a checkpoint or could not check "
      "one.\n\n"
      "Example:\n"
      "  agent-custody witness --key keys/witness.key --out witness \\\n"
      "    --log-url https://log.example.com --log-key log.pub");
  command.SetAction([options] { return Run(*options); });
}

}  // namespace custody::cli
