#include <memory>
#include <optional>
#include <string>

#include "cli/commands.h"
#include "cli/common.h"
#include "cli/review.h"
#include "core/text/plural.h"
#include "platform/clock/clock.h"
#include "platform/files/evidence_files.h"

namespace custody::cli {
namespace {

struct Options {
  ReviewFlags review;
  CallUnderReview call;
  std::optional<double> ttl_minutes;
  std::string out;
};

Result<int> Run(const Options& options) {
  const double minutes = options.ttl_minutes.value_or(10);
  ASSIGN_OR_RETURN(
      const Duration lifetime,
      ReadLifetime("--ttl-minutes", minutes, std::chrono::minutes(1)));
  ASSIGN_OR_RETURN(const PrivateKey key,
                   LoadPrivateKey(RealFileSystem(), options.review.key_file));
  ASSIGN_OR_RETURN(const CallUnderReview call,
                   options.review.Complete(options.call));
  if (call.principal.empty() || call.agent.empty() || call.tool.empty()) {
    return Fail("give --principal, --agent and --tool, or --receipt");
  }
  ApprovalStatement statement{.id = RandomUuid()};
  ASSIGN_OR_RETURN(statement.call, call.Bind());
  RETURN_IF_ERROR(call.Confirm(
      Format("It expires {} after you sign.", Counted(minutes, "minute")),
      options.review.yes));

  statement.issued_at = SystemClock().Now();
  statement.expires_at = statement.issued_at + lifetime;
  RETURN_IF_ERROR(WriteEnvelope(options.out, statement.SignWith(key)));
  return Finish(Format("wrote {}: approval {}, valid until {}\n", options.out,
                       statement.id, FormatInstant(statement.expires_at)));
}

}  // namespace

void AddApprove(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.AddSubcommand(
      "approve", "Review one exact call and sign its approval");
  const Flag receipt = options->review.AddTo(command);
  CallUnderReview& call = options->call;
  command
      .Add("--principal", "ID", call.principal,
           "The principal in the agent's grant")
      .Excludes(receipt);
  command.Add("--agent", "ID", call.agent, "The agent that will make the call")
      .Excludes(receipt);
  command.Add("--tool", "NAME", call.tool, "The tool that it will call")
      .Excludes(receipt);
  command.Add(
      "--ttl-minutes", "N", options->ttl_minutes,
      "How long the approval lasts (default: 10); the gateway caps this");
  command.Add("--out", "FILE", options->out, "Where to write the approval")
      .Required();
  command.SetFooter(
      "The agent sends the file's JSON with the call, at\n"
      "_meta[\"agent-custody/approval\"]. A second person adds their signature "
      "with\n"
      "`agent-custody countersign`.\n\n"
      "Examples:\n"
      "  agent-custody approve --key approver.key --receipt receipts/ID.json "
      "\\\n"
      "    --out approval.json\n"
      "  agent-custody approve --key approver.key --principal user_456 \\\n"
      "    --agent support-agent --tool stripe.refund \\\n"
      "    --args '{\"amount\":2500,\"currency\":\"GBP\"}' --out "
      "approval.json");
  command.SetAction([options] { return Run(*options); });
}

}  // namespace custody::cli
