#ifndef CLIENT_USED_APPROVALS_H_
#define CLIENT_USED_APPROVALS_H_

#include <memory>
#include <string>

#include "core/approval/verify.h"
#include "core/base/result.h"

namespace custody {

// Single use, for a program that is its own enforcement boundary. It holds
// among all the programs and gateways that share the directory. Thread-safe.
class UsedApprovals {
 public:
  // Creates the store on first use.
  static Result<UsedApprovals> Open(const std::string& directory);

  // Spends the approval, and blocks until that is on stable storage. Verify it
  // just before, and act only on success: after any error but kAlreadyExists
  // and kInvalid it may be spent all the same.
  Status Consume(const VerifiedApproval& approval, std::string receipt_id,
                 Instant now) const;

 private:
  struct Parts;
  explicit UsedApprovals(std::shared_ptr<Parts> parts)
      : parts_(std::move(parts)) {}

  std::shared_ptr<Parts> parts_;
};

}  // namespace custody

#endif  // CLIENT_USED_APPROVALS_H_
