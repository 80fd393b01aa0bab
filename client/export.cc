#include "client/export.h"

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "core/capture/exposure.h"
#include "core/json/parse.h"
#include "core/receipt/statement.h"
#include "core/text/unicode.h"
#include "core/verify/summary.h"
#include "platform/files/files.h"

namespace custody {
namespace {

// How many files are done before their lines are printed and forgotten.
constexpr size_t kBatch = 1024;

struct Exported {
  size_t ExportResult::* count = nullptr;
  std::string line;
  bool plain_values = false;
};

// Made for the first copy, and not again for the others, since that syncs its
// parent. Thread-safe.
class OutDirectory {
 public:
  explicit OutDirectory(const std::string& path) : path_(path) {}

  Status Write(const std::string& name, std::string_view bytes) {
    RETURN_IF_ERROR(Make());
    return ReplaceFile(RealFileSystem(), JoinPath(path_, name), bytes);
  }

 private:
  Status Make() {
    const std::scoped_lock lock(mutex_);
    if (made_) return {};
    RETURN_IF_ERROR(
        CreateDirectories(RealFileSystem(), path_, Access::kDefault));
    made_ = true;
    return {};
  }

  const std::string& path_;
  std::mutex mutex_;
  bool made_ = false;
};

// A refusal is the error.
Result<Exported> ExportFile(const Verifier& verifier,
                            const ExportOptions& options,
                            const std::string& name, OutDirectory& out) {
  constexpr std::string_view kNoBundle = "not a receipt bundle";
  ASSIGN_OR_RETURN(
      const std::string bytes,
      ReadFile(RealFileSystem(), JoinPath(options.receipts_dir, name),
               kMaxBundleBytes));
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
  RETURN_IF_ERROR(out.Write(name, bytes));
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

Result<ExportResult> ExportReceipts(const Verifier& verifier,
                                    const ExportOptions& options,
                                    const ExportLines& print,
                                    const Progress& progress) {
  RETURN_IF_ERROR(CheckDirectories(options));
  ASSIGN_OR_RETURN(const auto names, ReceiptNames(options.receipts_dir));
  OutDirectory out(options.out_dir);
  ExportResult result;
  for (size_t first = 0; first < names.size(); first += kBatch) {
    std::vector<Exported> batch(std::min(kBatch, names.size() - first));
    const auto work = [&](size_t i) {
      const std::string& name = names[first + i];
      auto exported = ExportFile(verifier, options, name, out);
      batch[i] = exported ? *std::move(exported)
                          : Exported{&ExportResult::refused,
                                     Format("refused {}: {}", name,
                                            exported.error().message)};
    };
    ForEachOnAllCores(batch.size(), work, [&](size_t done, size_t) {
      if (progress) progress(first + done, names.size());
    });
    std::string lines;
    for (const Exported& exported : batch) {
      ++(result.*exported.count);
      result.copied_plain_values |= exported.plain_values;
      lines += Printable(exported.line) + "\n";
    }
    if (print) RETURN_IF_ERROR(print(lines));
  }
  return result;
}

}  // namespace custody
