// The groups of checks that Verifier runs, and what they share.

#ifndef CORE_VERIFY_CHECKS_H_
#define CORE_VERIFY_CHECKS_H_

#include <optional>
#include <string>
#include <string_view>

#include "core/approval/verify.h"
#include "core/base/result.h"
#include "core/crypto/signature_cache.h"
#include "core/json/value.h"
#include "core/merkle/tree_head.h"
#include "core/receipt/execution.h"
#include "core/receipt/predicate.h"
#include "core/verify/report.h"
#include "core/verify/trust.h"

namespace custody::checks {

// A statement that a trusted issuer signed. Its type and shape are unchecked.
struct SignedStatement {
  std::string signer;
  std::string payload_type;
  json::Value statement;

  bool HasType(std::string_view predicate_type) const;
};

Result<SignedStatement> OpenStatement(const json::Value& envelope,
                                      const IssuerKeys& issuers);

// The parts of a predicate that have types of their own.
struct TypedParts {
  ExecutionStatus status;
  std::optional<ApprovalRecord> approval;
};

// Fails, naming the member, unless every part that the later checks read is
// present, in clear and of the right type.
Result<TypedParts> CheckStructure(const json::Value& predicate);

// Fails unless the statement's subject, ids and provenance labels are the ones
// that its kind of issuer must write.
Status CheckLabels(const json::Value& statement);

// A signed, well-formed receipt under examination.
struct Case {
  const Trust& trust;
  SignatureCache& cache;
  const json::Value& bundle;
  const json::Value& statement;
  const json::Value& predicate;
  const std::string& signer;
  const TypedParts& parts;
  Report& report;
};

void CheckGrant(const Case& receipt);
void CheckApproval(const Case& receipt);
void CheckAuthorization(const Case& receipt);
void CheckLog(const Case& receipt);

// Fails unless the record lists as many distinct keys as it requires, and all
// of them signed `envelope`. Returns the signed statement.
Result<SignedApproval> VerifyRecordedSigners(const Case& receipt,
                                             const ApprovalRecord& record,
                                             const json::Value& envelope);

struct TrustedHead {
  TreeHead head;
  std::string signed_by;  // Such as "log key 9d442884f3d4".
};

Result<TrustedHead> VerifyHead(const Case& receipt, const json::Value& bundle);
// Whether the bundle's proof takes its envelope to the root of `head`.
Status VerifyInclusion(const json::Value& bundle, const TreeHead& head);
// Whether the log copy, which must have been given, has the root of `head`.
Status CompareWithLogCopy(const Trust& trust, const TreeHead& head);

}  // namespace custody::checks

#endif  // CORE_VERIFY_CHECKS_H_
