#include "client/export.h"

#include <unistd.h>

#include <ctime>
#include <memory>
#include <utility>

#include "cli/commands.h"
#include "cli/common.h"
#include "cli/progress_bar.h"
#include "cli/trust.h"

namespace custody::cli {
namespace {

struct Options {
  ExportOptions copy;
  TrustFlags trust;
  std::optional<std::string> since;
};

// The instant at which local clocks show what `reading` would be in UTC.
Instant AsLocalTime(Instant reading) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(reading);
  const std::time_t seconds = std::chrono::system_clock::to_time_t(whole);
  std::tm fields{};
  gmtime_r(&seconds, &fields);
  fields.tm_isdst = -1;
  return Instant(std::chrono::seconds(std::mktime(&fields))) +
         (reading - whole);
}

// As in ISO 8601, seconds may be left out, and a time with no zone is local.
Result<Instant> ReadSince(std::string text) {
  constexpr size_t kDate = 10;
  constexpr size_t kDateAndMinute = 16;
  if (text.size() == kDate) text += "T00:00Z";
  if (text.size() >= kDateAndMinute && text[kDateAndMinute] != ':') {
    text.insert(kDateAndMinute, ":00");
  }
  if (const auto instant = ParseInstant(text)) return *instant;
  if (const auto local = ParseInstant(text + "Z")) return AsLocalTime(*local);
  return Fail(
      "--since takes a date or a time, such as 2026-11-02 or "
      "2026-11-02T09:00:00Z");
}

Result<int> Run(Options& options) {
  if (options.since) {
    ASSIGN_OR_RETURN(options.copy.since, ReadSince(*options.since));
  }
  RETURN_IF_ERROR(options.trust.Complete());
  ASSIGN_OR_RETURN(Trust trust, LoadTrust(options.trust));
  PrintNotes(trust);
  // On a terminal the lines show the progress, and a bar would break into them.
  const Progress bar = isatty(STDOUT_FILENO) == 0 ? ProgressBar() : Progress();
  ASSIGN_OR_RETURN(const ExportResult result,
                   ExportReceipts(Verifier(std::move(trust)), options.copy,
                                  WriteStdout, bar));
  RETURN_IF_ERROR(
      WriteStdout(Format("{} copied, {} refused, {} skipped\n", result.copied,
                         result.refused, result.skipped)));
  if (result.copied_plain_values) {
    WriteStderr(
        "warning: --allow-clear is on. Each receipt marked with plain values "
        "publishes its arguments or its result to everyone who can read the "
        "output directory.\n");
  }
  if (result.copied == 0) {
    WriteStderr(Format("agent-custody export: {}\n",
                       result.refused + result.skipped == 0
                           ? "The receipts directory holds no receipt bundle."
                           : "No receipt was copied."));
  }
  return result.ok() ? 0 : 1;
}

}  // namespace

void AddExport(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.AddSubcommand(
      "export", "Copy the receipts that verify and are safe to publish");
  command.Add("--receipts", "DIR", options->copy.receipts_dir, "Where they are")
      .Required();
  command.Add("--out", "DIR", options->copy.out_dir, "Where to copy them")
      .Required();
  command.Add("--since", "TIME", options->since,
              "Skip earlier receipts; a bare date is midnight UTC");
  command.AddSwitch(
      "--allow-clear", options->copy.allow_clear,
      "Also copy those with arguments, results or facts in clear");
  options->trust.AddTo(command);
  command.SetFooter(
      "Exits with 0 only if it copies some and refuses none.\n\n"
      "Example:\n"
      "  agent-custody export --receipts custody/receipts --out "
      ".custody/receipts \\\n"
      "    --trust custody/trust.json");
  command.SetAction([options] { return Run(*options); });
}

}  // namespace custody::cli
