#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/commands.h"
#include "cli/common.h"
#include "cli/progress_bar.h"
#include "cli/trust.h"
#include "client/receipts.h"
#include "core/receipt/statement.h"
#include "core/verify/text_report.h"
#include "platform/files/evidence_files.h"
#include "platform/files/files.h"
#include "platform/flags/trust_flags.h"

namespace custody::cli {
namespace {

struct Options {
  std::vector<std::string> paths;
  TrustFlags trust;

  std::optional<std::string> disclosure_file;
  bool json = false;
  bool markdown = false;
};

Result<int> Run(Options& options) {
  RETURN_IF_ERROR(options.trust.Complete());
  ASSIGN_OR_RETURN(Trust trust, LoadTrust(options.trust));
  const Verifier verifier(std::move(trust));
  if (options.markdown) {
    PrintNotes(verifier.trust());
    ASSIGN_OR_RETURN(const Summary summary,
                     SummarizeReceipts(verifier, options.paths, ProgressBar()));
    return Finish(summary.ToMarkdown(), summary.ok() ? 0 : 1);
  }
  const auto stamp = RealFileSystem().Stamp(options.paths.front());
  if (options.paths.size() > 1 ||
      (stamp && stamp->kind == FileKind::kDirectory)) {
    return Fail(
        "give one receipt file, or add --markdown to verify several or a "
        "directory");
  }
  json::Value disclosure;
  if (options.disclosure_file) {
    ASSIGN_OR_RETURN(disclosure,
                     ReadJsonFile(RealFileSystem(), *options.disclosure_file,
                                  kMaxBundleBytes));
    if (disclosure.object() == nullptr) {
      return Fail("{} is not a disclosure", *options.disclosure_file);
    }
  }
  const json::Value* given = options.disclosure_file ? &disclosure : nullptr;
  ASSIGN_OR_RETURN(const Report report,
                   VerifyFile(verifier, options.paths.front(), given));
  return Finish(options.json ? ShowJson(report.ToJson()) : FormatReport(report),
                report.ok() ? 0 : 1);
}

}  // namespace

void AddVerify(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.AddSubcommand(
      "verify", "Check receipts offline, with public keys alone");
  command
      .Add("receipt", "PATH", options->paths,
           "A receipt file; with --markdown, any number of files and "
           "directories")
      .Required();
  options->trust.AddTo(command);
  const Flag disclose =
      command.Add("--disclose", "FILE", options->disclosure_file,
                  "Values that the receipt withholds, with their salts");
  const Flag json = command.AddSwitch("--json", options->json,
                                      "Print {ok, checks, notes, statement}");
  command
      .AddSwitch("--markdown", options->markdown,
                 "Print one table for all the receipts")
      .Excludes(json)
      .Excludes(disclose);
  command.SetFooter(
      "Exits with 0 only if every check passes. The key flags may be "
      "repeated.\n\n"
      "Example:\n"
      "  agent-custody verify receipts/ID.json --issuer-key gateway.pub \\\n"
      "    --principal-key principal.pub --approval-key approver.pub");
  command.SetAction([options] { return Run(*options); });
}

}  // namespace custody::cli
