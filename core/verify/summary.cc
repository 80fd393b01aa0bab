#include "core/verify/summary.h"

#include <iterator>
#include <ranges>
#include <utility>

#include "core/json/parse.h"
#include "core/receipt/execution.h"
#include "core/text/plural.h"
#include "core/text/utf8.h"

namespace custody {
namespace {

constexpr size_t kMaxRows = 200;
constexpr size_t kMaxCellLength = 80;
constexpr size_t kMaxFailuresShown = 3;

// Inline code that cannot leave its cell or carry Markdown or HTML.
std::string Cell(std::string_view text) {
  if (text == "-") return "-";
  std::string safe;
  for (const char16_t unit : ToUtf16(text)) {
    const bool plain = unit >= 0x20 && unit <= 0x7E &&
                       !std::u16string_view(u"|`<>\\").contains(unit);
    safe += plain ? static_cast<char>(unit) : '?';
  }
  if (safe.size() > kMaxCellLength) {
    safe.replace(kMaxCellLength - 3, safe.size(), "...");
  }
  return Format("`{}`", safe);
}

std::string ResultCell(const std::vector<std::string>& failures) {
  if (failures.empty()) return "verified";
  std::string cell = Join(failures | std::views::take(kMaxFailuresShown) |
                              std::views::transform(Cell),
                          "; ");
  if (failures.size() > kMaxFailuresShown) {
    cell += Format(" (+{} more)", failures.size() - kMaxFailuresShown);
  }
  return cell;
}

std::string Headline(size_t failed, size_t total) {
  if (total == 1) {
    return failed == 0 ? "**Verified.** The receipt verifies."
                       : "**Not verified.** The receipt does not verify.";
  }
  return failed == 0
             ? Format("**Verified.** All {} receipts verify.", total)
             : Format("**Not verified.** {} of {} receipts do not verify.",
                      failed, total);
}

}  // namespace

std::vector<std::string> FailuresOfFile(const Report& report,
                                        std::string_view file_name) {
  std::vector<std::string> failures = report.FailedNames();
  if (!report.statement.is_null() &&
      file_name != Format("{}.json",
                          report.statement["predicate"]["receiptId"].text())) {
    failures.emplace_back("file name matches receipt id");
  }
  return failures;
}

SummaryRow SummarizeFile(const Verifier& verifier, std::string_view file_name,
                         std::string_view text) {
  constexpr std::string_view kSuffix = ".json";
  SummaryRow row{.receipt = std::string(file_name)};
  if (file_name.ends_with(kSuffix)) {
    row.receipt.resize(file_name.size() - kSuffix.size());
  }
  const auto bundle = json::Parse(text);
  const auto report = bundle.and_then(
      [&](const json::Value& value) { return verifier.Verify(value); });
  if (!report) {
    row.failures = {bundle ? "not a receipt bundle" : "not a JSON file"};
    return row;
  }
  row.failures = FailuresOfFile(*report, file_name);
  if (report->statement.is_null()) return row;

  const json::Value& predicate = report->statement["predicate"];
  row.receipt = predicate["receiptId"].text();
  row.tool = predicate["tool"]["name"].text();
  row.status = predicate["execution"]["status"].text();
  row.self_reported =
      row.failures.empty() && predicate["issuer"]["kind"].text() == "sdk";
  return row;
}

void Summary::Add(size_t position, SummaryRow row) {
  const bool verified = row.failures.empty();
  ++total_;
  if (!verified) ++failed_;
  if (row.self_reported) ++self_reported_;
  shown_.emplace(std::pair(verified, position), std::move(row));
  if (shown_.size() > kMaxRows) shown_.erase(std::prev(shown_.end()));
}

std::string Summary::ToMarkdown() const {
  std::string text =
      Format("{}\n## agent-custody receipts\n\n", kSummaryMarker);
  if (total_ == 0) {
    return text + "**Not verified.** No receipt bundles found.\n\n";
  }
  text += Headline(failed_, total_);
  text +=
      "\n\n| Receipt | Tool | Status | Result |\n| --- | --- | --- | --- |\n";
  for (const SummaryRow& row : shown_ | std::views::values) {
    text +=
        Format("| {} | {} | {} | {} |\n", Cell(row.receipt), Cell(row.tool),
               ParseExecutionStatus(row.status) ? row.status : Cell(row.status),
               ResultCell(row.failures));
  }
  if (total_ > shown_.size()) {
    text += Format(
        "\n{} not shown. Every receipt that does not verify is listed first.\n",
        Counted(total_ - shown_.size(), "more receipt is",
                "more receipts are"));
  }
  if (single_use_size_) {
    text += Format(
        "\nSingle use was checked against the log copy, up to size {}.\n",
        *single_use_size_);
  }
  if (self_reported_ > 0) {
    auto named = shown_ | std::views::values |
                 std::views::filter(&SummaryRow::self_reported) |
                 std::views::transform(
                     [](const SummaryRow& row) { return Cell(row.receipt); });
    text += Format(
        "\n**Self-reported.** {} an agent's own account, signed "
        "by an SDK, and no gateway saw the call{}{}.\n",
        Counted(self_reported_, "of these is", "of these are"),
        named.empty() ? "" : ": ", Join(named, ", "));
  }
  return text + "\n";
}

}  // namespace custody
