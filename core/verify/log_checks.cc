#include "core/json/write.h"
#include "core/receipt/statement.h"
#include "core/text/plural.h"
#include "core/verify/checks.h"

namespace custody::checks {
namespace {

bool SizesAgree(const json::Value& bundle, const TreeHead& head) {
  return bundle["inclusion"]["treeSize"].safe_integer() ==
         static_cast<int64_t>(head.tree.size);
}

Status CheckProof(const json::Value& bundle, const TreeHead& head) {
  ASSIGN_OR_RETURN(const InclusionProof proof,
                   InclusionProof::FromJson(bundle["inclusion"]));
  if (proof.RootFrom(LeafOf(bundle["envelope"]).hash) != head.tree.root) {
    return Fail("the proof does not lead to the signed root");
  }
  return {};
}

}  // namespace

Result<TrustedHead> VerifyHead(const Case& receipt, const json::Value& bundle) {
  const Trust& trust = receipt.trust;
  ASSIGN_OR_RETURN(const Envelope envelope,
                   Envelope::FromJson(bundle["treeHead"]));
  ASSIGN_OR_RETURN(const std::string signer,
                   FirstSigner(envelope, trust.HeadKeys(), &receipt.cache));
  if (trust.IsOnlyAnSdk(signer) && signer != receipt.signer) {
    return Fail("an SDK's key may sign only the heads of its own receipts");
  }
  TrustedHead trusted{.signed_by = trust.NameHeadSigner(signer)};
  ASSIGN_OR_RETURN(trusted.head, TreeHead::FromEnvelope(envelope));
  return trusted;
}

Status VerifyInclusion(const json::Value& bundle, const TreeHead& head) {
  if (!SizesAgree(bundle, head)) {
    return Fail("the proof is for a tree of another size");
  }
  return CheckProof(bundle, head);
}

Status CompareWithLogCopy(const Trust& trust, const TreeHead& head) {
  const Result<MemoryTree>& copy = trust.log_copy.value();
  if (!copy) return std::unexpected(copy.error());
  if (copy->size() < head.tree.size) {
    return Fail("the copy has only {} of the {}", copy->size(),
                Counted(head.tree.size, "leaf", "leaves"));
  }
  ASSIGN_OR_RETURN(const TreeState state,
                   Prover(*copy).StateAt(head.tree.size));
  if (state != head.tree) {
    return Fail("the copy has another root at size {}", state.size);
  }
  return {};
}

void CheckLog(const Case& receipt) {
  Report& report = receipt.report;
  const auto trusted = VerifyHead(receipt, receipt.bundle);
  if (!report.Add("tree head signature", trusted,
                  trusted ? trusted->signed_by : "")) {
    return;
  }
  const TreeHead& head = trusted->head;
  if (receipt.trust.log_id) {
    report.Add("tree head names the expected log",
               head.log_id == receipt.trust.log_id,
               head.log_id.value_or("it names no log"));
  }
  report.Add("tree head matches inclusion proof size",
             SizesAgree(receipt.bundle, head));
  report.Add("log inclusion proof", CheckProof(receipt.bundle, head),
             Format("leaf {} of {}",
                    json::Compact(receipt.bundle["inclusion"]["leafIndex"]),
                    head.tree.size));
  if (receipt.trust.log_copy) {
    report.Add("log file root matches tree head",
               CompareWithLogCopy(receipt.trust, head));
  }
}

}  // namespace custody::checks
