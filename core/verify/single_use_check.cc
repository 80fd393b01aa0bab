#include "core/receipt/statement.h"
#include "core/text/plural.h"
#include "core/verify/checks.h"

namespace custody::checks {
namespace {

// Returns a remark for the report.
Result<std::string> FindOnlySpend(const Case& receipt,
                                  const json::Value& envelope) {
  const Trust& trust = receipt.trust;
  if (!trust.log_copy) return Fail("there is no copy of the log; give --log");
  if (!*trust.log_copy) return std::unexpected(trust.log_copy->error());
  const MemoryTree& copy = **trust.log_copy;
  ASSIGN_OR_RETURN(const auto statement, Envelope::FromJson(envelope).and_then(
                                             ApprovalStatement::FromEnvelope));
  ASSIGN_OR_RETURN(const auto proof,
                   InclusionProof::FromJson(receipt.bundle["inclusion"]));
  const uint64_t index = proof.leaf_index;
  if (index >= copy.size() ||
      copy.leaf(index) != LeafOf(receipt.bundle["envelope"]).hash) {
    return Fail("the copy, of {}, does not hold this receipt",
                Counted(copy.size(), "leaf", "leaves"));
  }
  const auto spends =
      trust.log_index->PositionsOf(LeafHash(SpentLeaf(statement.id)));
  const std::string checked = Format("checked to size {}", copy.size());
  if (spends.empty()) {
    return Fail("the log has no spent leaf for it; {}", checked);
  }
  if (spends.size() > 1) {
    return Fail("it was spent {} times, first at leaves {} and {}; {}",
                spends.size(), spends[0], spends[1], checked);
  }
  if (spends[0] + 1 != index) {
    return Fail(
        "its spent leaf is at {}, not directly before the receipt at {}; {}",
        spends[0], index, checked);
  }
  return Format("spent at leaf {}; {}", spends[0], checked);
}

}  // namespace

// Only one receipt can stand directly after a leaf that the log holds once.
void CheckSingleUse(const Case& receipt) {
  if (!receipt.UsedApproval()) return;
  if (!receipt.trust.bar.single_use) {
    receipt.report.notes.emplace_back(
        "not checked: that the approval was used only once; give --log and "
        "--require-single-use");
    return;
  }
  constexpr std::string_view kName = "approval used once in the log";
  const Region envelope = receipt.restored.RegionAt({"approval", "envelope"});
  if (envelope.sound && envelope.missing > 0) {
    receipt.report.AddCommitted(kName, envelope.missing);
    return;
  }
  const auto spend = FindOnlySpend(
      receipt, receipt.restored.predicate()["approval"]["envelope"]);
  receipt.report.Add(kName, spend, spend.value_or(""));
}

}  // namespace custody::checks
