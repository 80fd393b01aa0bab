#include "core/verify/audit.h"

#include "core/json/parse.h"
#include "core/merkle/tree_head.h"
#include "core/text/plural.h"

namespace custody {

namespace {

// Returns a remark for the report.
Result<std::string> CheckWitnessed(const Envelope& envelope,
                                   const TreeHead& head,
                                   const KeySet& head_keys,
                                   const Witnessing& witnessing) {
  if (!TrustedSignatures(envelope, witnessing.keys).empty()) return "";
  const std::optional<Envelope>& later = witnessing.later_head;
  if (!later) {
    return Fail(
        "no witness signed it; for a receipt, give --witness-url or "
        "--witnessed");
  }
  if (TrustedSignatures(*later, witnessing.keys).empty()) {
    return Fail("no trusted witness signed the witnessed head");
  }
  ASSIGN_OR_RETURN(
      const std::string signer,
      InContext("the witnessed head", FirstSigner(*later, head_keys)));
  if (witnessing.keys.Find(signer) != nullptr) {
    return Fail("the witnessed head's signer cannot be its witness");
  }
  ASSIGN_OR_RETURN(const TreeHead seen, TreeHead::FromEnvelope(*later));
  if (seen.log_id != head.log_id) {
    return Fail("the witnessed head is of another log");
  }
  if (seen.tree.size < head.tree.size) {
    return Fail("the witness has seen only {} of the {} so far", seen.tree.size,
                Counted(head.tree.size, "leaf", "leaves"));
  }
  if (!ProvesConsistency(witnessing.proof, head.tree, seen.tree)) {
    return Fail("the witnessed head at size {} does not extend it",
                seen.tree.size);
  }
  return Format("through the head at size {}", seen.tree.size);
}

}  // namespace

json::Value Audit::ToJson() const {
  return json::Object()
      .Set("ok", report.ok())
      .Set("checks", report.ToJson().Take("checks"))
      .Set("older", older)
      .Set("newer", newer);
}

Result<Audit> AuditHeads(const Envelope& older, const Envelope& newer,
                         std::span<const Hash> proof, const Trust& trust,
                         const Witnessing& witnessing) {
  const KeySet head_keys = trust.HeadKeys();
  for (const PublicKey& key : witnessing.keys.keys()) {
    const auto signed_by_it = [&](const Envelope& head) {
      return FirstSigner(head, head_keys) == key.keyid();
    };
    if (trust.logs.Find(key.keyid()) != nullptr || signed_by_it(older) ||
        signed_by_it(newer)) {
      return Fail(
          "key {} may sign tree heads, so it cannot also be their witness",
          ShortId(key.keyid()));
    }
  }
  Audit audit;
  Report& report = audit.report;
  const auto open = [&](std::string_view name, const Envelope& envelope,
                        json::Value& payload) {
    auto signer = FirstSigner(envelope, head_keys);
    if (signer && trust.IsOnlyAnSdk(*signer) &&
        FirstSigner(older, head_keys) !=
            FirstSigner(newer, head_keys).value_or("")) {
      signer = Fail("an SDK's key may sign only the heads of its own log");
    }
    auto head = signer.and_then(
        [&](const std::string&) { return TreeHead::FromEnvelope(envelope); });
    if (report.Add(name, head, trust.NameHeadSigner(signer.value_or("")))) {
      payload = json::Parse(envelope.payload).value();
    }
    return head;
  };
  const auto before = open("older tree head signature", older, audit.older);
  const auto after = open("newer tree head signature", newer, audit.newer);
  if (!before || !after) return audit;

  if (trust.log_id) {
    report.Add("both tree heads name the expected log",
               before->log_id == trust.log_id && after->log_id == trust.log_id);
  } else if (before->log_id != after->log_id) {
    report.Add("both tree heads name the same log", false);
  }
  if (!report.Add(
          "older is not larger than newer",
          before->tree.size <= after->tree.size,
          Format("sizes {} and {}", before->tree.size, after->tree.size))) {
    return audit;
  }
  report.Add("newer log extends older log",
             ProvesConsistency(proof, before->tree, after->tree));
  if (!witnessing.keys.keys().empty()) {
    const auto witnessed = CheckWitnessed(newer, *after, head_keys, witnessing);
    report.Add("newer tree head countersigned by a witness", witnessed,
               witnessed.value_or(""));
  }
  return audit;
}

}  // namespace custody
