#include "core/capture/concealment.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/capture/note.h"
#include "core/crypto/private_key.h"
#include "core/json/write.h"
#include "core/receipt/attestation.h"

namespace custody {
namespace {

bool WithholdsUnder(const json::Value& predicate, const Path& prefix) {
  return std::ranges::any_of(
      predicate["capture"]["withheld"].items(), [&](const json::Value& entry) {
        return IsAtOrUnder(entry.strings().value(), prefix);
      });
}

bool IsMasked(const json::Value& predicate) {
  return predicate["tool"]["name"].text() == kMaskedToolName;
}

void AddToNote(json::Value& predicate, const Path& path, CaptureMode mode) {
  if (WithholdsUnder(predicate, path)) return;
  json::Array paths = predicate["capture"]["withheld"].items();
  paths.emplace_back(path);
  predicate.object()->Set("capture", json::Object()
                                         .Set("mode", NameOf(mode))
                                         .Set("withheld", std::move(paths)));
}

json::Object& ObjectAt(json::Value& predicate, const Path& path) {
  return *FindAt(predicate, path)->object();
}

// The digest of a value of which one part is withheld under `salt`.
std::string DigestUnder(const std::string& salt, const json::Value& value) {
  return SaltedDigest(value, Sha256({salt}).view());
}

}  // namespace

Concealment::Concealment(CaptureRule rule, const CaptureKey* key,
                         json::Object salts)
    : rule_(std::move(rule)), key_(key), salts_(std::move(salts)) {}

CaptureMode Concealment::ModeOf(const CaptureSide& side) const {
  return side.IsPrivate() ? side.mode : mode();
}

// Puts a commitment to `value` at `path`, and returns its salt.
std::string Concealment::Commit(json::Value& predicate, const Path& path,
                                const json::Value& value, CaptureMode mode) {
  std::string salt = RandomBytes(kSaltSize);
  json::Value commitment;
  if (mode == CaptureMode::kEncrypted && key_ != nullptr) {
    commitment = key_->Encrypt(value, salt, RandomBytes(kIvSize),
                               predicate["receiptId"].text(), path);
  } else {
    commitment = DigestCommitment(value, salt);
    salts_.Set(SaltName(path), ToHex(salt));
  }
  ObjectAt(predicate, {path.begin(), path.end() - 1})
      .Set(path.back(), std::move(commitment));
  AddToNote(predicate, path, rule_.mode());
  return salt;
}

// Commits to whatever is at `path`, if anything is.
std::optional<std::string> Concealment::Withhold(json::Value& predicate,
                                                 const Path& path,
                                                 CaptureMode mode) {
  const json::Value* value = FindAt(predicate, path);
  if (value == nullptr) return std::nullopt;
  return Commit(predicate, path, *value, mode);
}

// Keeps the fields that `side` shows, and commits to the others together.
std::optional<std::string> Concealment::Split(json::Value& predicate, Path path,
                                              const CaptureSide& side) {
  if (!side.IsPrivate()) return std::nullopt;
  json::Value& whole = *FindAt(predicate, path);
  if (whole.object() == nullptr) return Withhold(predicate, path, side.mode);
  std::vector<json::Member> shown;
  std::vector<json::Member> rest;
  for (const json::Member& member : whole.members()) {
    (member.key != "$rest" && side.Shows(member.key) ? shown : rest)
        .push_back(member);
  }
  if (rest.empty()) return std::nullopt;
  whole = json::Object(std::move(shown));
  path.emplace_back("$rest");
  return Commit(predicate, path, json::Object(std::move(rest)), side.mode);
}

void Concealment::ConcealFact(json::Value& predicate, const Fact& fact) {
  Split(predicate, {"facts", fact.name, "value"}, rule_.facts);
  for (const auto& [field, source] : fact.copied_arguments) {
    if (!rule_.args.Shows(source) ||
        (rule_.args.IsPrivate() && source == "$rest")) {
      Withhold(predicate, {"facts", fact.name, "args", field}, rule_.args.mode);
    }
  }
  // An unsalted digest would confirm a guess of the result.
  Commit(predicate, {"facts", fact.name, "resultDigest"}, fact.result,
         ModeOf(rule_.facts));
}

// An envelope holds the amount, the payee and an unsalted digest of a call's
// arguments, and a refusal's reason may quote it.
void Concealment::ConcealApproval(json::Value& predicate,
                                  bool envelope_is_public) {
  if (!envelope_is_public) {
    Withhold(predicate, {"approval", "envelope"}, ModeOf(rule_.args));
  }
  Withhold(predicate, {"approval", "reason"}, mode());
}

void Concealment::ConcealOperation(json::Value& predicate) {
  if (!predicate["operation"].Has("id")) return;
  json::Value id = FindAt(predicate, {"operation"})->Take("id");
  Commit(predicate, {"operation", "$rest"},
         json::Object().Set("id", std::move(id)), mode());
}

json::Value Concealment::ConcealDecision(json::Value predicate,
                                         const Decision& decision,
                                         bool tool_is_offered) {
  if (!tool_is_offered) {
    ObjectAt(predicate, {"tool"}).Set("name", kMaskedToolName);
  }
  const auto salt = Split(predicate, {"request", "args"}, rule_.args);
  if (salt) {
    ObjectAt(predicate, {"request"})
        .Set("argsDigest", DigestUnder(*salt, decision.args));
  }
  Withhold(predicate, {"request", "continuation", "inputResponses"},
           ModeOf(rule_.args));
  for (const Fact& fact : decision.facts) ConcealFact(predicate, fact);
  for (const Path& list :
       {Path{"consumed", "factIds"}, Path{"policy", "errors"}}) {
    if (!predicate[list[0]][list[1]].items().empty()) {
      Withhold(predicate, list, mode());
    }
  }
  ConcealOperation(predicate);
  ConcealApproval(predicate, tool_is_offered && !salt && decision.approval &&
                                 !decision.approval->denial);
  return predicate;
}

void Concealment::ConcealResult(json::Value& predicate,
                                const json::Value& result) {
  CaptureSide side = rule_.result;
  side.clear.erase("_meta");
  if (result["isError"].boolean()) side.clear.emplace("isError");
  if (const auto salt =
          side.IsPrivate()
              ? Split(predicate, {"execution", "result"}, side)
              : Withhold(predicate, {"execution", "result", "_meta"}, mode())) {
    ObjectAt(predicate, {"execution"})
        .Set("resultDigest", DigestUnder(*salt, result));
  }
  for (const char* part : {"rawBody", "signature", "bind"}) {
    Withhold(predicate, {"execution", "upstream", part}, ModeOf(side));
  }
  Withhold(predicate, {"execution", "upstream", "deliveryId"}, mode());
  if (side.IsPrivate() || IsMasked(predicate) ||
      !IsPlainAttestation(predicate["execution"]["upstream"]["envelope"],
                          predicate, result)) {
    Withhold(predicate, {"execution", "upstream", "envelope"}, ModeOf(side));
  }
}

json::Value Concealment::ConcealedReceipt(json::Value predicate,
                                          const Conclusion& conclusion) {
  const json::Value first_envelope = predicate["approval"]["envelope"];
  const json::Value first_operation = predicate["operation"]["$rest"];
  const bool envelope_withheld =
      WithholdsUnder(predicate, {"approval", "envelope"});
  predicate = ReceiptPredicate(std::move(predicate), conclusion);

  if (conclusion.model) Withhold(predicate, {"model", "id"}, mode());
  if (Ran(conclusion.execution.status)) {
    ConcealResult(predicate, conclusion.execution.result);
  }
  Withhold(predicate, {"execution", "reason"}, mode());
  Withhold(predicate, {"execution", "error"}, mode());
  if (!first_operation.is_null()) {
    ObjectAt(predicate, {"operation"}).Set("$rest", first_operation).Take("id");
  }
  ConcealOperation(predicate);
  if (!conclusion.approval) return predicate;
  if (envelope_withheld) {
    ObjectAt(predicate, {"approval"}).Set("envelope", first_envelope);
  }
  ConcealApproval(predicate, envelope_withheld || conclusion.authorization ||
                                 !conclusion.approval->denial);
  return predicate;
}

}  // namespace custody
