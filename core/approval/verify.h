// Checking an approval, in two steps that each have a type as their proof.
// Error messages are wire values: agents see them and receipts record them.

#ifndef CORE_APPROVAL_VERIFY_H_
#define CORE_APPROVAL_VERIFY_H_

#include <chrono>
#include <optional>
#include <utility>

#include "core/approval/rule.h"
#include "core/approval/statement.h"
#include "core/base/instant.h"
#include "core/base/result.h"
#include "core/crypto/public_key.h"
#include "core/dsse/envelope.h"
#include "core/json/value.h"

namespace custody {

// Enough trusted approvers signed this well-formed statement. It may be about
// any call.
class SignedApproval {
 public:
  static Result<SignedApproval> Verify(const json::Value& envelope,
                                       const ApproverKeys& approvers,
                                       int min_approvers,
                                       SignatureCache* cache = nullptr);

  const ApprovalStatement& statement() const { return statement_; }
  // With one valid signature for each trusted signer, and no others.
  const Envelope& envelope() const { return envelope_; }

 private:
  SignedApproval(ApprovalStatement statement, Envelope envelope)
      : statement_(std::move(statement)), envelope_(std::move(envelope)) {}

  ApprovalStatement statement_;
  Envelope envelope_;
};

// They signed exactly this call, and it was inside its window when checked. It
// may since have expired or been spent; only consuming it settles that.
class VerifiedApproval {
 public:
  static Result<VerifiedApproval> Verify(
      const SignedApproval& approval, const CallView& call,
      const FieldMap& fields, Instant now,
      std::optional<std::chrono::seconds> max_lifetime = std::nullopt);

  const std::string& id() const { return id_; }
  Instant issued_at() const { return issued_at_; }

 private:
  VerifiedApproval(std::string id, Instant issued_at)
      : id_(std::move(id)), issued_at_(issued_at) {}

  std::string id_;
  Instant issued_at_;
};

}  // namespace custody

#endif  // CORE_APPROVAL_VERIFY_H_
