#include "client/export.h"

#include <mutex>

#include "core/capture/exposure.h"
#include "core/json/parse.h"
#include "core/receipt/statement.h"
#include "core/text/unicode.h"
#include "core/verify/summary.h"
#include "platform/files/files.h"

namespace custody {
namespace {

struct Exported {
  size_t ExportResult::* count;
  std::string line;
  bool plain_values = false;
};

// A refusal is the error.
Result<Exported> ExportFile(const Verifier& verifier,
                            const ExportOptions& options,
                            const std::string& name) {
  FileSystem& files = RealFileSystem();
  constexpr std::string_view kNoBundle = "not a receipt bundle";
  ASSIGN_OR_RETURN(
      const std::string bytes,
      ReadFile(files, JoinPath(options.receipts_dir, name), kMaxBundleBytes));
  ASSIGN_OR_RETURN(
      const json::Value bundle,
      InContext(kNoBundle, AsUtf8Text(bytes).and_then(
                               [](auto text) { return json::Parse(text); })));
  // The time is taken on trust, since a lie about it only keeps the file out.
  if (options.since) {
    const json::Value claimed = PeekStatement(bundle["envelope"]);
    const std::string_view time = claimed["predicate"]["timestamp"].text();
    if (ParseInstant(time).value_or(*options.since) < *options.since) {
      return Exported{
          &ExportResult::skipped,
          Format("skipped {}: issued {}, before --since", name, time)};
    }
  }
  ASSIGN_OR_RETURN(const Report report, verifier.Verify(bundle));
  if (const auto failures = FailuresOfFile(report, name); !failures.empty()) {
    return Fail("{}", Join(failures, "; "));
  }
  const std::vector<std::string> sides =
      ClearSides(report.statement["predicate"]);
  if (!sides.empty() && !options.allow_clear) {
    return Fail(
        "{} in clear: a capture rule must withhold it (or give --allow-clear)",
        Join(sides, " and "));
  }
  RETURN_IF_ERROR(CreateDirectories(files, options.out_dir, Access::kDefault));
  RETURN_IF_ERROR(ReplaceFile(files, JoinPath(options.out_dir, name), bytes));
  return Exported{
      &ExportResult::copied,
      Format("copied  {}{}", name,
             sides.empty() ? ""
                           : Format(" (plain values: {})", Join(sides, ", "))),
      !sides.empty()};
}

Status CheckDirectories(const ExportOptions& options) {
  const auto from = RealFileSystem().Stamp(options.receipts_dir);
  if (!from || from->kind != FileKind::kDirectory) {
    return Fail("--receipts {} is not a directory", options.receipts_dir);
  }
  const auto to = RealFileSystem().Stamp(options.out_dir);
  if (to && to->kind != FileKind::kDirectory) {
    return Fail("--out {} is not a directory", options.out_dir);
  }
  if (to && to->IsSameFile(*from)) {
    return Fail("--out must differ from --receipts");
  }
  return {};
}

}  // namespace

std::string ExportResult::ToText() const {
  std::string text;
  for (const std::string& line : lines) text += Printable(line) + "\n";
  return text + Format("{} copied, {} refused, {} skipped\n", copied, refused,
                       skipped);
}

Result<ExportResult> ExportReceipts(const Verifier& verifier,
                                    const ExportOptions& options,
                                    const Progress& progress) {
  RETURN_IF_ERROR(CheckDirectories(options));
  ASSIGN_OR_RETURN(const auto names, ReceiptNames(options.receipts_dir));
  ExportResult result{.lines = std::vector<std::string>(names.size())};
  std::mutex mutex;
  const auto work = [&](size_t i) {
    auto exported = ExportFile(verifier, options, names[i]);
    if (!exported) {
      exported = Exported{
          &ExportResult::refused,
          Format("refused {}: {}", names[i], exported.error().message)};
    }
    const std::scoped_lock lock(mutex);
    ++(result.*exported->count);
    result.copied_plain_values |= exported->plain_values;
    result.lines[i] = std::move(exported->line);
  };
  ForEachOnAllCores(names.size(), work, progress);
  return result;
}

}  // namespace custody
