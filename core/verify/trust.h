#ifndef CORE_VERIFY_TRUST_H_
#define CORE_VERIFY_TRUST_H_

#include <optional>
#include <string>

#include "core/base/result.h"
#include "core/crypto/public_key.h"
#include "core/merkle/tree.h"

namespace custody {

// Everything that a verifier takes from its user instead of from the receipt.
struct Trust {
  IssuerKeys issuers;
  PrincipalKeys principals;
  ApproverKeys approvers;
  // Issuers may sign tree heads too, unless these and `log_id` are both given.
  LogKeys logs;
  // The log that every tree head must name.
  std::optional<std::string> log_id;
  // A copy of the log to recompute roots from, or why it could not be read.
  std::optional<Result<MemoryTree>> log_copy;
};

}  // namespace custody

#endif  // CORE_VERIFY_TRUST_H_
