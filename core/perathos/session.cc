#include "core/perathos/session.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/base/instant.h"
#include "core/crypto/public_key.h"
#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/merkle/leaf.h"
#include "core/perathos/hash.h"
#include "core/perathos/shape.h"
#include "core/text/plural.h"

namespace custody::perathos {
namespace {

constexpr std::string_view kFormat = "perathos.receipt/v1";

json::Value OrNull(const std::optional<std::string>& text) {
  return text ? *text : json::Value();
}

bool IsMicrosecondTime(std::string_view text) {
  return text.size() == 27 && text[19] == '.' && text.ends_with('Z') &&
         ParseInstant(text);
}

Status CheckSignature(const json::Value& checkpoint) {
  const auto key = FromHex(checkpoint["signer"].text());
  if (!key || key->size() != 32) return Fail("no signer key");
  const json::Value& signature = checkpoint["signature"];
  if (signature.object() == nullptr) return Fail("no signature");
  if (signature["algorithm"].text() != "ed25519") {
    return Fail("algorithm {}", json::Display(signature["algorithm"]));
  }
  if (signature["verify_key"].text() != checkpoint["signer"].text()) {
    return Fail("verify_key is not the signer");
  }
  const std::string bytes = FromHex(signature["signature"].text()).value_or("");
  if (bytes.size() != kSignatureSize) {
    return Fail("signature is not 64 bytes of hex");
  }
  const auto hash = Hash::FromHex(checkpoint["receipt_hash"].text());
  if (!hash) return Fail("no receipt_hash");
  const auto signer = PublicKey::FromRaw(*key);
  if (!signer || !signer->Verify(hash->view(), bytes)) {
    return Fail("signature does not verify");
  }
  return {};
}

}  // namespace

Result<HeadWitness> HeadWitness::FromJson(const json::Value& value) {
  HeadWitness head{.seq = value["seq"].safe_integer().value_or(0),
                   .receipt_hash = std::string(value["receipt_hash"].text())};
  if (head.seq >= 1 && Hash::FromHex(head.receipt_hash)) return head;
  return Fail(
      "a head witness needs a seq from 1 and a receipt_hash of 64 hex digits");
}

std::string Verdict::Provenance() const {
  return Format(
      "{}, recorded by hooks inside the agent's host ({}); the checkpoint key "
      "is held on that host, so a valid log shows that the key holder sealed "
      "this sequence, not that an enforcement point outside the agent saw each "
      "call; times are the host's clock, and RFC 3161 anchors were not checked",
      kFormat, agent.value_or("unknown"));
}

json::Value Verdict::ToJson() const {
  return json::Object()
      .Set("ok", report.ok())
      .Set("checks", report.ToJson().Take("checks"))
      .Set("warnings", report.notes)
      .Set("session", OrNull(session))
      .Set("agent", OrNull(agent))
      .Set("receipts", receipts)
      .Set("toolCalls", tool_calls)
      .Set("checkpoints", checkpoints)
      .Set("signers", signers)
      .Set("sealedThrough", sealed_through)
      .Set("unsealedTail", unsealed_tail)
      .Set("denied", denied)
      .Set("signerFailures", signer_failures)
      .Set("firstTs", OrNull(first_time))
      .Set("lastTs", OrNull(last_time))
      .Set("provenance", Provenance());
}

void SessionChecker::Problems::Add(std::string problem) {
  if (++count <= 3) first.push_back(std::move(problem));
}

std::string SessionChecker::Problems::Describe() const {
  return Join(first, "; ") +
         (count > first.size() ? Format("; and {} more", count - first.size())
                               : "");
}

void SessionChecker::AddLine(std::string_view line) {
  ++line_number_;
  if (IsBlankLine(line)) return;
  const auto receipt = json::Parse(line);
  if (!receipt || receipt->object() == nullptr) {
    json_.Add(Format("line {} is not {}", line_number_,
                     receipt ? "an object" : "JSON"));
    return;
  }
  ++verdict_.receipts;
  ++verdict_.unsealed_tail;
  const std::string at = "seq " + json::Display((*receipt)["seq"]);
  const std::string_view kind = (*receipt)["kind"].text();
  if ((*receipt)["v"].text() != kFormat ||
      (kind != "pre" && kind != "post" && kind != "checkpoint")) {
    format_.Add(Format("{}: v {}, kind {}", at, json::Display((*receipt)["v"]),
                       json::Display((*receipt)["kind"])));
  }
  if (const auto field = MisshapenField(*receipt)) {
    shapes_.Add(Format("{}: {}", at, *field));
  }
  CheckPairing(*receipt, at);
  CheckChain(*receipt, at);
  CheckSessionAndTime(*receipt, at);
  if (kind == "checkpoint") CheckCheckpoint(*receipt, at);
  if (kind != "pre") return;
  ++verdict_.tool_calls;
  if ((*receipt)["guard"]["decision"].text() == "deny") ++verdict_.denied;
}

void SessionChecker::CheckChain(const json::Value& receipt,
                                const std::string& at) {
  if (receipt["seq"].safe_integer() !=
      static_cast<int64_t>(verdict_.receipts)) {
    sequence_.Add(Format("line {} has {}", verdict_.receipts, at));
  }
  if (receipt["prev_hash"].text() != previous_hash_) {
    chain_.Add(at + ": prev_hash does not match the receipt before");
  }
  previous_hash_ = receipt["receipt_hash"].text();
  if (ReceiptHash(receipt).Hex() != previous_hash_) {
    hashes_.Add(at + ": receipt_hash does not recompute");
  }
}

void SessionChecker::CheckSessionAndTime(const json::Value& receipt,
                                         const std::string& at) {
  const std::string session = json::Display(receipt["session_id"]);
  const std::string time(receipt["ts"].text());
  if (verdict_.receipts == 1) {
    verdict_.session = session;
    verdict_.first_time = time;
    if (const std::string* agent = receipt["agent"].string()) {
      verdict_.agent = *agent;
    }
  }
  if (session != verdict_.session) {
    session_.Add(Format("{}: session {}", at, session));
  }
  if (!IsMicrosecondTime(time)) {
    session_.Add(Format("{}: ts {} is not YYYY-MM-DDTHH:MM:SS.mmmmmmZ", at,
                        json::Compact(receipt["ts"])));
  } else if (time < verdict_.last_time) {
    session_.Add(at + ": time goes back");
  }
  verdict_.last_time = time;
}

void SessionChecker::CheckPairing(const json::Value& receipt,
                                  const std::string& at) {
  const std::string* id = receipt["tool_use_id"].string();
  if (id == nullptr) return;
  const std::string_view kind = receipt["kind"].text();
  const std::string_view tool = receipt["tool"].text();
  if (kind == "pre" && receipt["guard"]["decision"].text() != "deny") {
    open_calls_.emplace(*id, tool);
  }
  if (kind != "post") return;
  const auto call = open_calls_.find(*id);
  if (call == open_calls_.end()) {
    pairing_.Add(at +
                 ": no allowed call with that tool_use_id awaits a result");
    return;
  }
  if (call->second != tool) pairing_.Add(at + ": its pre names another tool");
  open_calls_.erase(call);
}

void SessionChecker::CheckCheckpoint(const json::Value& receipt,
                                     const std::string& at) {
  ++verdict_.checkpoints;
  const int64_t seq = receipt["seq"].safe_integer().value_or(0);
  head_found_ |= options_.head && options_.head->seq == seq &&
                 options_.head->receipt_hash == receipt["receipt_hash"].text();
  if (receipt["signer"].is_null() && receipt["signature"].is_null()) {
    const bool failed = receipt.Has("signer_error");
    verdict_.signer_failures += failed ? 1 : 0;
    unsigned_.Add(
        failed
            ? Format("{}: the recorder's signer failed when it was sealed ({})",
                     at, json::Display(receipt["signer_error"]))
            : at);
    return;
  }
  if (const Status valid = CheckSignature(receipt); !valid) {
    signatures_.Add(Format("{}: {}", at, valid.error().message));
    return;
  }
  const std::string signer(receipt["signer"].text());
  const bool trusted =
      options_.trusted_keys.empty() || options_.trusted_keys.contains(signer);
  if (signers_.insert(signer).second) {
    verdict_.signers.push_back(signer);
    if (!trusted) {
      untrusted_.Add(Format("untrusted signer {}", ShortId(signer)));
    }
  }
  if (!trusted) return;
  verdict_.sealed_through = seq;
  verdict_.unsealed_tail = 0;
}

Verdict SessionChecker::Finish() && {
  Report& report = verdict_.report;
  const auto add = [&](std::string_view name, const Problems& problems) {
    report.Add(name, problems.count == 0, problems.Describe());
  };
  if (verdict_.receipts == 0 && json_.count == 0) json_.Add("the log is empty");
  if (verdict_.checkpoints == 0) unsigned_.Add("no checkpoint seals the log");
  add("every line is a JSON object", json_);
  add("format is perathos.receipt/v1 with a known kind", format_);
  add("seq is 1, 2, 3, ... in file order", sequence_);
  add("prev_hash chains each receipt to the one before", chain_);
  add("receipt_hash recomputes", hashes_);
  add("one session, and time never goes back", session_);
  // These two go beyond the format's nine rules, so a valid log's report omits
  // them.
  if (shapes_.count > 0) add("every field has its shape", shapes_);
  if (pairing_.count > 0) add("each post pairs with a pre", pairing_);
  if (!open_calls_.empty()) {
    report.notes.push_back(Format(
        "{} a pre and no post, so {} outcome is not recorded",
        Counted(open_calls_.size(), "allowed call has", "allowed calls have"),
        FormFor(open_calls_.size(), "its", "their")));
  }
  add("checkpoint signatures verify", signatures_);
  if (options_.allow_unsigned) {
    report.Add("every checkpoint is signed (unsigned allowed)", true);
    if (unsigned_.count > 0) report.notes.push_back(unsigned_.Describe());
  } else {
    add("every checkpoint is signed", unsigned_);
  }
  if (options_.trusted_keys.empty()) {
    const std::vector<std::string>& signers = verdict_.signers;
    report.Add(
        "one key seals the session (no --key given)", signers.size() <= 1,
        signers.size() <= 1
            ? ""
            : Format("{} keys sealed this session: {}; pin the recorder's key "
                     "with --key",
                     signers.size(),
                     Join(signers | std::views::transform(ShortId), ", ")));
    report.notes.emplace_back(
        "no key pinned: a VALID result shows the log is consistent with "
        "itself, not who sealed it; pin the recorder's key with --key");
  } else {
    add("every signer is a trusted key", untrusted_);
  }
  if (options_.head) {
    report.Add("the head witness's checkpoint is in the log", head_found_,
               head_found_ ? ""
                           : Format("no checkpoint at seq {} with that "
                                    "receipt_hash: the log was cut or replaced",
                                    options_.head->seq));
  }
  return std::move(verdict_);
}

}  // namespace custody::perathos
