#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "cli/commands.h"
#include "cli/common.h"
#include "core/perathos/session.h"
#include "core/text/plural.h"
#include "core/text/unicode.h"
#include "core/verify/text_report.h"
#include "platform/files/files.h"

namespace custody::cli {
namespace {

struct Options {
  std::string log_file;
  std::vector<std::string> keys;
  bool allow_unsigned = false;
  std::optional<std::string> head_file;
  bool json = false;
};

// Perathos keeps the witness beside the log, and a cut log passes without it.
std::optional<std::string> HeadFileOf(const Options& options) {
  constexpr std::string_view kSuffix = ".jsonl";
  const std::string& log = options.log_file;
  if (options.head_file || !log.ends_with(kSuffix)) return options.head_file;
  std::string beside =
      log.substr(0, log.size() - kSuffix.size()) + ".head.json";
  if (!RealFileSystem().Stamp(beside)) return std::nullopt;
  return beside;
}

Result<perathos::Options> ReadOptions(const Options& options) {
  perathos::Options read{.allow_unsigned = options.allow_unsigned};
  for (const std::string& key : options.keys) {
    if (!Hash::FromHex(AsciiLower(key))) {
      return Fail("--key takes an Ed25519 public key as 64 hex characters");
    }
    read.trusted_keys.insert(AsciiLower(key));
  }
  if (const auto path = HeadFileOf(options)) {
    ASSIGN_OR_RETURN(const json::Value head,
                     ReadJsonFile(RealFileSystem(), *path));
    ASSIGN_OR_RETURN(read.head,
                     InContext(*path, perathos::HeadWitness::FromJson(head)));
  }
  return read;
}

std::string Describe(const perathos::Verdict& verdict) {
  std::string text = FormatChecks(verdict.report);
  for (const std::string& warning : verdict.report.notes) {
    text += Format("WARN  {}\n", Printable(warning));
  }
  text += Format("\nRESULT: {}\n\n", verdict.report.ok() ? "VALID" : "INVALID");
  const auto row = [&](std::string_view label, std::string_view value) {
    text +=
        Format("{:<15} {}\n", label, value.empty() ? "-" : Printable(value));
  };
  row("session", verdict.session.value_or(""));
  row("receipts", Format("{} ({}, {})", verdict.receipts,
                         Counted(verdict.tool_calls, "tool call"),
                         Counted(verdict.checkpoints, "checkpoint")));
  row("sealed", Format("through seq {}{}", verdict.sealed_through,
                       verdict.unsealed_tail > 0
                           ? Format(", {} after it unsealed",
                                    Counted(verdict.unsealed_tail, "receipt"))
                           : ""));
  row("signers", Join(verdict.signers | std::views::transform(ShortId), ", "));
  row("time", Format("{} to {} (host clock)", verdict.first_time.value_or("-"),
                     verdict.last_time.value_or("-")));
  if (verdict.denied > 0) {
    row("denied",
        Format("{} stopped by the guard", Counted(verdict.denied, "call")));
  }
  return Format("{}\nPROVENANCE: {}\n", text, Printable(verdict.Provenance()));
}

Result<int> Run(const Options& options) {
  ASSIGN_OR_RETURN(perathos::Options read, ReadOptions(options));
  perathos::SessionChecker checker(std::move(read));
  ASSIGN_OR_RETURN(const auto file,
                   RealFileSystem().Open(options.log_file, OpenMode::kRead,
                                         Access::kDefault));
  bool first = true;
  const auto add = [&](std::string_view line) {
    return InContext(options.log_file,
                     std::exchange(first, false) ? AsUtf8Text(line) : line)
        .transform([&](std::string_view text) { checker.AddLine(text); });
  };
  RETURN_IF_ERROR(ForEachLine(*file, add).and_then(add));
  const perathos::Verdict verdict = std::move(checker).Finish();
  return Finish(options.json ? ShowJson(verdict.ToJson()) : Describe(verdict),
                verdict.report.ok() ? 0 : 1);
}

}  // namespace

void AddVerifyPerathos(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.AddSubcommand(
      "verify-perathos", "Check a session log of the Perathos recorder");
  command.Add("log", "FILE", options->log_file, "The session's .jsonl file")
      .Required();
  command.Add("--key", "HEX", options->keys,
              "A recorder's public key to pin; may be repeated");
  command.AddSwitch("--allow-unsigned", options->allow_unsigned,
                    "Only warn of a missing or unsigned checkpoint");
  command.Add(
      "--head", "FILE", options->head_file,
      "The head witness (default: the .head.json beside the log, if any)");
  command.AddSwitch("--json", options->json, "Print the verdict as JSON");
  command.SetFooter(
      "Exits with 0 only if the log is valid.\n\n"
      "Example:\n  agent-custody verify-perathos .perathos/sessions/ID.jsonl "
      "--key HEX");
  command.SetAction([options] { return Run(*options); });
}

}  // namespace custody::cli
