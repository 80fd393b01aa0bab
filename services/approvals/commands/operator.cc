#include <algorithm>
#include <memory>
#include <utility>

#include "core/text/plural.h"
#include "platform/files/files.h"
#include "platform/markers/prune.h"
#include "platform/process/signals.h"
#include "services/approvals/commands/commands.h"
#include "services/approvals/commands/inbox_flags.h"
#include "services/approvals/local_approvals.h"
#include "services/approvals/postgres_spent_ids.h"
#include "services/approvals/requests/http_inbox.h"
#include "services/approvals/requests/page.h"
#include "services/approvals/requests/upkeep.h"

namespace custody {
namespace {

struct Options {
  std::string config_file;
  HttpListenFlags listen{.port = "8795"};
  std::optional<std::string> before;
  bool dry_run = false;
  std::string out;
  std::string service;
};

Result<int> Serve(const Options& options) {
  ProcessRuntime process;
  const Runtime runtime = process.get();
  ASSIGN_OR_RETURN(ApprovalsConfig config,
                   LoadEmbeddedApprovals(options.config_file));
  ASSIGN_OR_RETURN(const auto embedded,
                   EmbeddedInbox::Open(runtime, std::move(config)));
  ASSIGN_OR_RETURN(const auto upkeep,
                   RequestUpkeep::Start(runtime, *embedded->desk));
  CatchStopSignals();
  ASSIGN_OR_RETURN(const auto server,
                   ServeInboxOverHttp(runtime, options.listen, *embedded->desk,
                                      *embedded->inbox));
  WaitUntilStopped();
  return 0;
}

// The lowest that removes every spend before `cutoff`. A horizon never falls,
// so one that followed a clock that is ahead would refuse everything for as
// long.
Instant LeastHorizon(Runtime runtime, const ApprovalsConfig& config,
                     Instant cutoff) {
  Instant least;
  for (const auto& [key, spend] :
       ListSpends(runtime, config).value_or(SpendList()).spends) {
    if (spend.consumed_at < cutoff) {
      least = std::max(least, spend.consumed_at + Duration(1));
    }
  }
  return least;
}

// Only --before now may make a store, which then stands in for a lost one.
Result<Pruning> PruneStore(Runtime runtime, const ApprovalsConfig& config,
                           Instant horizon, const Options& options) {
  const bool may_create = options.before == "now";
  Result<Pruning> done;
  if (config.database) {
    done = PruneSpentIds(runtime, *config.database, horizon, options.dry_run,
                         may_create);
  } else if (const std::string& directory = config.used_dir.value();
             may_create || RealFileSystem().Stamp(directory)) {
    return PruneSpentStore(RealFileSystem(), directory, horizon,
                           options.dry_run);
  } else {
    done = Fail(ErrorCode::kNotFound, "{} does not exist", directory);
  }
  if (!FailedWith(done, ErrorCode::kNotFound)) return done;
  return Fail("{}; to replace a lost store, add --before now",
              done.error().message);
}

Result<int> Prune(const Options& options) {
  ASSIGN_OR_RETURN(const ApprovalsConfig config,
                   LoadEmbeddedApprovals(options.config_file));
  const Instant now = SystemClock().Now();
  // By default every approval that could still be valid stays usable.
  std::optional<Instant> horizon = now - config.max_lifetime;
  if (options.before) {
    const std::string& text = *options.before;
    horizon =
        text == "now"
            ? now
            : ParseInstant(text.size() == 10 ? text + "T00:00:00Z" : text);
  }
  if (!horizon || *horizon > now) {
    return Fail(
        "--before takes \"now\" or a time in the past, such as "
        "2026-11-02T09:00:00Z");
  }
  ProcessRuntime process;
  if (!options.before) horizon = LeastHorizon(process.get(), config, *horizon);
  ASSIGN_OR_RETURN(const Pruning done,
                   PruneStore(process.get(), config, *horizon, options));
  if (done.horizon <= Instant() + Duration(1)) {
    return Finish(
        Format("no marker is old enough to remove; kept {}\n", done.kept));
  }
  return Finish(
      Format("{} {} and {} {}; approvals issued before {} {} refused\n",
             options.dry_run ? "would remove" : "removed",
             Counted(done.removed, "marker"), options.dry_run ? "keep" : "kept",
             done.kept, FormatInstant(done.horizon),
             options.dry_run ? "would be" : "are"));
}

Result<int> WritePage(const Options& options) {
  ASSIGN_OR_RETURN(const Url url,
                   InContext("--service", Url::Parse(options.service)));
  const std::string address = url.Under("");
  if (!url.IsProtected() ||
      address.find_first_of("\"'<>&;, ") != std::string::npos) {
    return Fail("--service must be a plain https address, or one on loopback");
  }
  for (const PageFile& file : InboxPage(address)) {
    const std::string path = JoinPath(options.out, file.path);
    RETURN_IF_ERROR(
        CreateDirectories(RealFileSystem(), ParentOf(path), Access::kDefault));
    RETURN_IF_ERROR(ReplaceFile(RealFileSystem(), path, file.content));
  }
  return Finish(
      Format("Wrote the inbox to {}. In the service's config, set "
             "requests.inboxUrl to where\n"
             "you host it, and requests.apiUrl to {}\n",
             options.out, address));
}

}  // namespace

void AddOperatorCommands(Command& approvals) {
  const auto options = std::make_shared<Options>();
  const auto add_config = [&](Command& command) {
    command
        .Add("--config", "FILE", options->config_file,
             "The gateway.json, or the config of custody-approvals")
        .Required();
  };
  Command serve = approvals.AddSubcommand("serve", "Serve the web inbox");
  add_config(serve);
  options->listen.AddTo(serve);
  serve.SetAction([options] { return Serve(*options); });

  Command page = approvals.AddSubcommand(
      "page", "Write the web inbox as files, to host it apart");
  page.Add("--out", "DIR", options->out, "Where to write them").Required();
  page.Add("--service", "URL", options->service,
           "Where browsers reach the service")
      .Required();
  page.SetFooter(
      "Example:\n"
      "  agent-custody approvals page --out inbox \\\n"
      "    --service https://approvals.example.com");
  page.SetAction([options] { return WritePage(*options); });

  Command prune =
      approvals.AddSubcommand("prune", "Remove the markers of old approvals");
  add_config(prune);
  prune.Add("--before", "TIME", options->before,
            "The new horizon, or \"now\" (default: just after the last marker "
            "that is older than maxLifetimeSeconds)");
  prune.AddSwitch("--dry-run", options->dry_run, "Only count");
  prune.SetFooter(
      "Every approval issued before the horizon is refused from then on.\n"
      "Never prune a usedDir that another implementation shares: it would\n"
      "not know the horizon.\n\n"
      "Example:\n"
      "  agent-custody approvals prune --config custody/gateway.json \\\n"
      "    --before 2026-11-02T09:00:00Z --dry-run");
  prune.SetAction([options] { return Prune(*options); });
}

}  // namespace custody
