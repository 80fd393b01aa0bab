// The groups of checks that Verifier runs, and what they share.

#ifndef CORE_VERIFY_CHECKS_H_
#define CORE_VERIFY_CHECKS_H_

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/approval/verify.h"
#include "core/base/result.h"
#include "core/capture/restoration.h"
#include "core/crypto/signature_cache.h"
#include "core/json/search.h"
#include "core/json/value.h"
#include "core/merkle/tree_head.h"
#include "core/receipt/execution.h"
#include "core/receipt/predicate.h"
#include "core/verify/report.h"
#include "core/verify/trust.h"

namespace custody::checks {

inline Status Require(bool holds, std::string_view otherwise) {
  return holds ? Status() : Fail("{}", otherwise);
}

bool SameMembers(const json::Value& a, const json::Value& b,
                 std::initializer_list<std::string_view> keys);

// A statement that a trusted issuer signed. Its type and shape are unchecked.
struct SignedStatement {
  std::string signer;
  std::string payload_type;
  json::Value statement;

  bool HasType(std::string_view predicate_type) const;
};

Result<SignedStatement> OpenStatement(const json::Value& envelope,
                                      const IssuerKeys& issuers);

Result<SignedStatement> OpenAuthorization(const json::Value& bundle,
                                          const IssuerKeys& issuers);

// The parts of a predicate that have types of their own.
struct TypedParts {
  // An authorization has none, and is held to what a forwarded call is.
  ExecutionStatus status = ExecutionStatus::kError;
  std::optional<ApprovalRecord> approval;
  std::vector<Path> withheld;
};

// Fails, naming the member, unless every part that the later checks read is
// present, in clear and of the right type.
Result<TypedParts> CheckStructure(const json::Value& predicate,
                                  bool is_receipt);
bool IsValidOperation(const json::Value& operation);
bool IsValidLookup(const json::Value& lookup);

// Fails unless the statement's subject, ids and provenance labels are the ones
// that its kind of issuer must write.
Status CheckLabels(const json::Value& statement);

// A signed, well-formed receipt under examination.
struct Case {
  const Trust& trust;
  SignatureCache& cache;
  const json::Value& bundle;
  const json::Value& statement;
  const json::Value& predicate;  // As signed.
  const Restoration& restored;
  const std::string& signer;
  const TypedParts& parts;
  Report& report;

  // Fails the check if a withheld path under `prefix` is unsound, passes it as
  // committed if one is missing, and otherwise lets `test` decide.
  void CheckRegion(std::string_view name, const Path& prefix,
                   const std::function<Status()>& test) const;
  // Whether the call was forwarded on an approval.
  bool UsedApproval() const;
};

// Each runs every check on one kind of bundle.
Report CheckReceipt(const Trust& trust, SignatureCache& cache,
                    const json::Value& bundle, const json::Value* disclosure);
Report CheckOriginalAuthorization(const Trust& trust, SignatureCache& cache,
                                  const json::Value& bundle);

void CheckGrant(const Case& receipt);
void CheckOperation(const Case& receipt);
void CheckDisclosure(const Case& receipt, const json::Value& disclosure);
void CheckApproval(const Case& receipt);
void CheckApprovalBar(const Case& receipt);
void CheckSingleUse(const Case& receipt);
void CheckFacts(const Case& receipt);
void CheckOtherWithheld(const Case& receipt);
void CheckUpstream(const Case& receipt);
void CheckReconciliation(const Case& receipt);
void CheckAuthorization(const Case& receipt);
void CheckLog(const Case& receipt);

// Fails unless the record lists as many distinct keys as it requires.
Status CheckEnoughListed(const ApprovalRecord& record);
// The same, and all of them signed `envelope`. Returns the signed statement.
Result<SignedApproval> VerifyRecordedSigners(const Case& receipt,
                                             const ApprovalRecord& record,
                                             const json::Value& envelope);

bool LetsCallThrough(const json::Value& policy);
bool OperationsAgree(const json::Value& a, const json::Value& b);
// Whether one bundle's proof puts it before the other.
bool Precedes(const json::Value& earlier, const json::Value& later);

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
