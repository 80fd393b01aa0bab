#include "core/verify/verifier.h"

#include <algorithm>
#include <map>

#include "core/text/plural.h"
#include "core/verify/checks.h"

namespace custody {
namespace {

std::vector<std::string> NotesOn(const Trust& trust) {
  std::vector<std::string> notes = trust.NotesOnKeys();
  if (!trust.log_copy) {
    notes.emplace_back(
        "not checked: the root against a copy of the log; give --log");
  }
  if (trust.bar.approvers.empty()) {
    notes.emplace_back(
        "not checked: how many approvers the call needed; give "
        "--require-approvers");
  }
  return notes;
}

}  // namespace

Verifier::Verifier(Trust trust)
    : trust_(std::move(trust)), standing_notes_(NotesOn(trust_)) {
  if (trust_.bar.single_use && trust_.log_copy && *trust_.log_copy) {
    trust_.log_index = std::make_shared<const LeafIndex>(**trust_.log_copy);
  }
}

Result<Report> Verifier::Verify(const json::Value& bundle,
                                const json::Value* disclosure) const {
  if (bundle["envelope"].object() == nullptr) {
    return Fail("not a receipt bundle: it has no \"envelope\"");
  }
  Report report = checks::CheckReceipt(trust_, cache_, bundle, disclosure);
  if (report.statement.is_null()) return report;

  const auto committed =
      std::ranges::count_if(report.checks, &Check::committed);
  if (committed > 0) {
    report.notes.push_back(
        Format("not proven: {} on withheld values; give --disclose{}",
               Counted(committed, "check rests", "checks rest"),
               trust_.capture_key ? "" : " or --capture-key-env"));
  }
  if (trust_.bar.proven) report.Add("every check is proven", committed == 0);
  report.notes.append_range(standing_notes_);
  return report;
}

}  // namespace custody
