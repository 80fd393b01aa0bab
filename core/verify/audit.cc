#include "core/verify/audit.h"

#include "core/json/parse.h"
#include "core/merkle/tree_head.h"

namespace custody {

json::Value Audit::ToJson() const {
  return json::Object()
      .Set("ok", report.ok())
      .Set("checks", report.ToJson().Take("checks"))
      .Set("older", older)
      .Set("newer", newer);
}

Result<Audit> AuditHeads(const Envelope& older, const Envelope& newer,
                         std::span<const Hash> proof, const Trust& trust,
                         const WitnessKeys& witnesses) {
  const KeySet head_keys = trust.HeadKeys();
  for (const PublicKey& key : witnesses.keys()) {
    if (head_keys.Find(key.keyid()) != nullptr) {
      return Fail(
          "key {} may sign tree heads, so it cannot also be their witness",
          ShortId(key.keyid()));
    }
  }
  Audit audit;
  Report& report = audit.report;
  const auto open = [&](std::string_view name, const Envelope& envelope,
                        json::Value& payload) {
    auto head =
        FirstSigner(envelope, head_keys).and_then([&](const std::string&) {
          return TreeHead::FromEnvelope(envelope);
        });
    if (report.Add(name, head)) payload = json::Parse(envelope.payload).value();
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
  if (!witnesses.keys().empty()) {
    report.Add("newer tree head countersigned by a witness",
               !TrustedSignatures(newer, witnesses).empty());
  }
  return audit;
}

}  // namespace custody
