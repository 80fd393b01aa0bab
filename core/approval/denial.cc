#include "core/approval/denial.h"

#include "core/dsse/payload.h"
#include "core/json/write.h"

namespace custody {
namespace {

constexpr std::string_view kPayloadType =
    "application/vnd.agent-custody.denial+json";
constexpr size_t kMaxReasonBytes = 1000;

}  // namespace

Result<DenialStatement> DenialStatement::FromEnvelope(
    const Envelope& envelope) {
  if (envelope.payload_type != kPayloadType) {
    return Fail("the envelope is not a denial");
  }
  ASSIGN_OR_RETURN(const json::Value payload,
                   ParsePayload(envelope.payload, {"requestId", "reason"}));
  DenialStatement denial;
  ASSIGN_OR_RETURN(denial.request_id, ReadName(payload, "requestId"));
  ASSIGN_OR_RETURN(denial.reason, ReadName(payload, "reason"));
  if (denial.reason.size() > kMaxReasonBytes) {
    return Fail("the reason may hold at most {} bytes", kMaxReasonBytes);
  }
  return denial;
}

Envelope DenialStatement::SignWith(const Signer& signer) const {
  return Sign(kPayloadType,
              json::Canonical(json::Object()
                                  .Set("version", kPayloadVersion)
                                  .Set("requestId", request_id)
                                  .Set("reason", reason)),
              signer);
}

}  // namespace custody
