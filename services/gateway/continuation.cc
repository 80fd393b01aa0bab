#include "services/gateway/continuation.h"

#include "core/json/parse.h"
#include "core/json/write.h"

namespace custody {

// Ed25519 signatures are deterministic, and no envelope starts with this text.
StateSeal::StateSeal(const Signer& gateway_key)
    : secret_(Sha256({gateway_key.Sign("agent-custody/request-state/v1")})) {}

std::string StateSeal::Tag(const ContinuedCall& call,
                           std::string_view content) const {
  const std::string bound = json::CanonicalWithDigits(
      json::Array{call.grant.Hex(), call.tool, call.args, content});
  return HmacSha256(secret_.view(), bound).Hex();
}

std::string StateSeal::Seal(const ContinuedCall& call,
                            const EarlierRound& round, Instant now) const {
  const std::string content = ToBase64(json::Compact(
      json::Object()
          .Set("receiptId", round.receipt_id)
          .Set("state", round.upstream_state)
          .Set("expiresAt", FormatInstant(now + std::chrono::hours(1)))));
  return Format("{}.{}", content, Tag(call, content));
}

Result<EarlierRound> StateSeal::Open(const ContinuedCall& call,
                                     std::string_view sealed,
                                     Instant now) const {
  const std::string_view content = sealed.substr(0, sealed.find('.'));
  if (!SameSecret(sealed, Format("{}.{}", content, Tag(call, content)))) {
    return Fail("requestState was not issued for this call");
  }
  ASSIGN_OR_RETURN(json::Value state,
                   json::Parse(FromBase64(content).value_or("")));
  if (ParseInstant(state["expiresAt"].text()) <= now) {
    return Fail("requestState has expired; make the call again without it");
  }
  return EarlierRound{.receipt_id = std::string(state["receiptId"].text()),
                      .upstream_state = state.Take("state")};
}

json::Object InputCapabilities(const json::Value& declared) {
  json::Object passed;
  for (const char* name : {"elicitation", "sampling", "roots"}) {
    if (declared[name].object() != nullptr) passed.Set(name, declared[name]);
  }
  return passed;
}

bool AsksForInput(const json::Value& result) {
  return result["resultType"].text() == "input_required";
}

bool IsHandleOrUnknown(const json::Value& result) {
  if (result.Has("resultType")) {
    return result["resultType"].text() != "complete" && !AsksForInput(result);
  }
  return result["task"].Has("taskId") && !result.Has("content");
}

}  // namespace custody
