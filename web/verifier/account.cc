#include "web/verifier/account.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/approval/statement.h"
#include "core/capture/note.h"
#include "core/capture/restoration.h"
#include "core/dsse/envelope.h"
#include "core/grant/grant.h"
#include "core/json/write.h"
#include "core/merkle/tree_head.h"

namespace custody::web {
namespace {

// Each signature, and whether it is a good one by one of `keys`.
json::Array SignersOf(const Envelope& envelope, const KeySet& keys) {
  const std::string message = envelope.SignedBytes();
  json::Array signers;
  for (const Signature& signature : envelope.signatures) {
    const char* state = "unknown";
    if (const PublicKey* key = keys.Find(signature.keyid)) {
      state = key->Verify(message, signature.bytes) ? "trusted" : "bad";
    }
    signers.emplace_back(
        json::Object().Set("keyid", signature.keyid).Set("state", state));
  }
  return signers;
}

json::Array SignersOf(const json::Value& envelope, const KeySet& keys) {
  const auto decoded = Envelope::FromJson(envelope);
  return decoded ? SignersOf(*decoded, keys) : json::Array();
}

// Adds the links of a chain, root first. Returns the key that may sign the
// next: none, unless the last was itself trusted.
KeySet AddGrants(const Envelope& envelope, const Trust& trust, size_t length,
                 json::Array& links) {
  const auto grant = Grant::FromEnvelope(envelope);
  if (!grant || length > kMaxChainLength) return {};
  KeySet keys = trust.principals;
  if (grant->parent) keys = AddGrants(*grant->parent, trust, length + 1, links);
  links.emplace_back(json::Object()
                         .Set("signers", SignersOf(envelope, keys))
                         .Set("principal", grant->principal)
                         .Set("agent", grant->agent)
                         .Set("scopes", grant->scopes)
                         .Set("issuedAt", FormatInstant(grant->issued_at))
                         .Set("expiresAt", FormatInstant(grant->expires_at)));
  KeySet next;
  if (grant->agent_key && FirstSigner(envelope, keys)) {
    next.Add(*grant->agent_key);
  }
  return next;
}

json::Array GrantsOf(const json::Value& predicate, const Trust& trust) {
  json::Array links;
  if (const auto last =
          Envelope::FromJson(predicate["delegation"]["envelope"])) {
    AddGrants(*last, trust, 1, links);
  }
  return links;
}

json::Object TermsOf(const ApprovalStatement& statement) {
  json::Object terms =
      json::Object()
          .Set("tool", statement.call.tool)
          .Set("issuedAt", FormatInstant(statement.issued_at))
          .Set("expiresAt", FormatInstant(statement.expires_at));
  const CallBinding& call = statement.call;
  if (call.amount) terms.Set("amount", *call.amount);
  if (call.currency) terms.Set("currency", *call.currency);
  if (call.beneficiary) terms.Set("beneficiary", *call.beneficiary);
  return terms;
}

json::Value ApprovalOf(const Restoration& restored, const Trust& trust) {
  const json::Value& record = restored.predicate()["approval"];
  if (record.is_null()) return nullptr;
  json::Object approval = json::Object()
                              .Set("status", record["status"].text())
                              .Set("required", record["requiredApprovers"])
                              .Set("consumedAt", record["consumedAt"].text());
  const auto envelope = Envelope::FromJson(record["envelope"]);
  json::Array signers;
  if (envelope) {
    signers = SignersOf(*envelope, trust.approvers);
    if (const auto statement = ApprovalStatement::FromEnvelope(*envelope)) {
      approval.Set("terms", TermsOf(*statement));
    }
  } else if (restored.RegionAt({"approval", "envelope"}).withheld > 0) {
    for (const json::Value& keyid : record["approverKeyids"].items()) {
      signers.emplace_back(
          json::Object().Set("keyid", keyid.text()).Set("state", "withheld"));
    }
  }
  return std::move(approval).Set("signers", std::move(signers));
}

// Who signed a bundle, and the log's word on where it is.
json::Value EntryOf(const json::Value& bundle, const Trust& trust) {
  if (bundle.is_null()) return nullptr;
  json::Object entry =
      json::Object()
          .Set("signers", SignersOf(bundle["envelope"], trust.issuers))
          .Set("headSigners", SignersOf(bundle["treeHead"], trust.HeadKeys()))
          .Set("leaf", json::Compact(bundle["inclusion"]["leafIndex"]));
  if (const auto head = Envelope::FromJson(bundle["treeHead"])
                            .and_then(TreeHead::FromEnvelope)) {
    entry.Set("head", json::Object()
                          .Set("size", head->tree.size)
                          .Set("signedAt", FormatInstant(head->timestamp))
                          .Set("logId", head->log_id.value_or("")));
  }
  return entry;
}

// Reads values out of a predicate, each with what became of it.
class Fields {
 public:
  Fields(const json::Value& predicate, const Restoration& restored)
      : signed_(predicate), restored_(restored) {}

  // A field for each member of an object, or one for any other value.
  json::Array At(const Path& path) const {
    const json::Value* value = FindAt(restored_.predicate(), path);
    if (value == nullptr) return {};
    if (value->object() == nullptr || IsClosed(path)) {
      return {Field("", path, *value)};
    }
    json::Array fields;
    for (const json::Member& member : value->members()) {
      Path inner = path;
      inner.push_back(member.key);
      fields.push_back(Field(member.key, inner, member.value));
    }
    return fields;
  }

  // A field for each path in the capture note.
  json::Array Withheld() const {
    json::Array fields;
    for (const Path& path : restored_.paths()) {
      fields.push_back(Field(DisplayPath(path), path, ValueBehind(path)));
    }
    return fields;
  }

 private:
  bool IsClosed(const Path& path) const {
    if (!std::ranges::contains(restored_.paths(), path)) return false;
    const Region region = restored_.RegionAt(path);
    return region.missing > 0 || !region.sound;
  }

  // Only the note makes a value a commitment: an agent can send a lookalike.
  const char* StateOf(const Path& path) const {
    if (IsClosed(path)) {
      return restored_.RegionAt(path).sound ? "withheld" : "mismatch";
    }
    const auto covers = [&](const Path& hidden) {
      return IsAtOrUnder(path, hidden);
    };
    return FindAt(signed_, path) == nullptr ||
                   std::ranges::any_of(restored_.paths(), covers)
               ? "restored"
               : "clear";
  }

  // Opening a `$rest` moves its fields into the object around it.
  json::Value ValueBehind(const Path& path) const {
    if (IsClosed(path)) return nullptr;
    const json::Value& predicate = restored_.predicate();
    if (const json::Value* value = FindAt(predicate, path)) return *value;
    const Path parent(path.begin(), path.end() - 1);
    json::Value rest = *FindAt(predicate, parent);
    for (const json::Member& clear : FindAt(signed_, parent)->members()) {
      rest.Take(clear.key);
    }
    return rest;
  }

  json::Value Field(std::string_view name, const Path& path,
                    const json::Value& value) const {
    json::Object field =
        json::Object().Set("name", name).Set("state", StateOf(path));
    if (!IsClosed(path)) field.Set("json", json::Pretty(value));
    return field;
  }

  const json::Value& signed_;
  const Restoration& restored_;
};

json::Object CallOf(const json::Value& predicate, const Restoration& restored) {
  const Fields fields(predicate, restored);
  json::Array facts;
  for (const json::Member& fact : predicate["facts"].members()) {
    facts.emplace_back(
        json::Object()
            .Set("name", fact.key)
            .Set("fields", fields.At({"facts", fact.key, "value"})));
  }
  const json::Value& policy = predicate["policy"];
  return json::Object()
      .Set("id", predicate["receiptId"].text())
      .Set("time", predicate["timestamp"].text())
      .Set("issuer", predicate["issuer"]["kind"].text())
      .Set("principal", predicate["principal"]["id"].text())
      .Set("agent", predicate["agent"]["id"].text())
      .Set("tool", predicate["tool"]["name"].text())
      .Set("status", predicate["execution"]["status"].text())
      .Set("operation", predicate["operation"]["status"].text())
      .Set("decision", policy["decision"].text())
      .Set("enforced", policy["enforced"].boolean() != false)
      .Set("args", fields.At({"request", "args"}))
      .Set("facts", std::move(facts))
      .Set("reason", fields.At({"execution", "reason"}))
      .Set("error", fields.At({"execution", "error"}))
      .Set("result", fields.At({"execution", "result"}))
      .Set("withheld", fields.Withheld());
}

}  // namespace

json::Value AccountOf(const json::Value& statement, const json::Value& bundle,
                      const Trust& trust, const json::Value* disclosure) {
  const json::Value& predicate = statement["predicate"];
  const Restoration restored(
      predicate, ReadWithheldPaths(predicate).value_or(std::vector<Path>()),
      disclosure, trust.capture_key ? &*trust.capture_key : nullptr);
  const json::Value& upstream = restored.predicate()["execution"]["upstream"];
  return CallOf(predicate, restored)
      .Set("grants", GrantsOf(predicate, trust))
      .Set("approval", ApprovalOf(restored, trust))
      .Set("original", EntryOf(predicate["reconciliation"]["original"], trust))
      .Set("authorization", EntryOf(predicate["authorization"], trust))
      .Set("upstreamSigners", SignersOf(upstream["envelope"], trust.upstreams))
      .Set("receipt", EntryOf(bundle, trust))
      .Set("statement", json::Pretty(statement));
}

}  // namespace custody::web
