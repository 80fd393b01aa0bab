// Approvals as a gateway sees them, in its own process or across gRPC.

#ifndef SERVICES_APPROVALS_APPROVALS_H_
#define SERVICES_APPROVALS_APPROVALS_H_

#include <optional>
#include <string>
#include <vector>

#include "core/approval/rule.h"
#include "core/approval/statement.h"
#include "core/base/instant.h"
#include "core/base/result.h"
#include "core/dsse/envelope.h"
#include "core/json/value.h"
#include "platform/async/task.h"

namespace custody {

struct ApprovalSettings {
  std::vector<ApprovalRule> rules;
  std::vector<std::string> approver_keyids;
  std::string store_id;  // Of the store of spent approvals.
};

// A call, and the envelope offered for it, which is null if there is none. It
// refers to values that must outlive the task that is given it.
struct OfferedApproval {
  CallView call;
  const json::Value& envelope;
};

struct ApprovalVerdict {
  ApprovalRule rule;
  // With only its trusted signatures. Absent if it is malformed or has none.
  std::optional<Envelope> envelope;
  // Why the call is not approved. Absent if it is.
  std::optional<std::string> error;
  // It has been used, so consuming it would fail. False promises nothing.
  bool spent = false;
};

struct Spend {
  // Empty if the record was cut short, in which case no call ran.
  std::string receipt_id;
  Instant consumed_at;
};

// Thread-safe. Where a method takes a `store_id` that is not empty, it refuses
// to use any other store.
class Approvals {
 public:
  virtual ~Approvals() = default;

  virtual Task<Result<ApprovalSettings>> GetSettings() = 0;

  // Returns nothing if no rule covers the tool. It spends nothing. An error
  // means that the answer is unknown.
  virtual Task<Result<std::optional<ApprovalVerdict>>> Check(
      OfferedApproval offer, Instant at) = 0;

  // Checks the approval again, now, and spends it. Of any callers racing for
  // one id, at most one succeeds. Success means that the record survives power
  // loss, and nothing releases it. On any error, withhold the call:
  //   kInvalid, kAlreadyExists: this attempt changed nothing.
  //   Any other: the id may be spent; obtain a fresh approval.
  virtual Task<Status> Consume(OfferedApproval offer, std::string receipt_id,
                               std::string store_id) = 0;

  // False once only a restart of this process can make it work again.
  virtual bool healthy() const { return true; }

  // Returns nothing if the approval is not spent.
  virtual Task<Result<std::optional<Spend>>> FindSpend(
      std::string approval_id, std::string store_id) = 0;
};

inline Status AlreadyUsed(std::string_view approval_id) {
  return Fail(ErrorCode::kAlreadyExists, "approval {} has already been used",
              approval_id);
}

}  // namespace custody

#endif  // SERVICES_APPROVALS_APPROVALS_H_
