#include "core/approval/verify.h"

#include <algorithm>

#include "core/text/plural.h"

namespace custody {
namespace {

constexpr std::string_view kInvalid = "invalid approval";

// Unlike other envelopes, an approval's may carry nothing that is unsigned.
bool IsStrict(const json::Value& value, const Envelope& envelope) {
  const auto has_two_members = [](const json::Value& entry) {
    return entry.members().size() == 2;
  };
  const auto is_complete = [](const Signature& signature) {
    return !signature.keyid.empty() && signature.bytes.size() == kSignatureSize;
  };
  return value.members().size() == 3 && !envelope.payload.empty() &&
         envelope.payload_type == kApprovalPayloadType &&
         std::ranges::all_of(value["signatures"].items(), has_two_members) &&
         std::ranges::all_of(envelope.signatures, is_complete);
}

}  // namespace

Result<SignedApproval> SignedApproval::Verify(const json::Value& envelope,
                                              const ApproverKeys& approvers,
                                              int min_approvers,
                                              SignatureCache* cache) {
  auto decoded = Envelope::FromJson(envelope);
  if (!decoded || !IsStrict(envelope, *decoded)) {
    return Fail("malformed approval envelope");
  }
  if (min_approvers < 1 || min_approvers > kMaxApprovers) {
    return Fail("approval requires from 1 to {} approvers", kMaxApprovers);
  }
  decoded->signatures = TrustedSignatures(*decoded, approvers, cache);
  if (std::ssize(decoded->signatures) < min_approvers) {
    return Fail("approval requires {}",
                Counted(min_approvers, "distinct trusted signature"));
  }
  ASSIGN_OR_RETURN(
      ApprovalStatement statement,
      InContext(kInvalid, ApprovalStatement::FromEnvelope(*decoded)));
  return SignedApproval(std::move(statement), *std::move(decoded));
}

Result<VerifiedApproval> VerifiedApproval::Verify(
    const SignedApproval& approval, const CallView& call,
    const FieldMap& fields, Instant now,
    std::optional<std::chrono::seconds> max_lifetime) {
  const ApprovalStatement& statement = approval.statement();
  ASSIGN_OR_RETURN(const CallBinding actual,
                   InContext(kInvalid, CallBinding::Of(call, fields)));
  RETURN_IF_ERROR(statement.call.Matches(actual));
  if (max_lifetime &&
      statement.expires_at - statement.issued_at > *max_lifetime) {
    return Fail("approval lifetime exceeds the maximum of {}",
                Counted(max_lifetime->count(), "second"));
  }
  RETURN_IF_ERROR(statement.CheckWindow(now));
  return VerifiedApproval(statement.id, statement.issued_at);
}

}  // namespace custody
