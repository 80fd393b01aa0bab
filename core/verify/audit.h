// Checking that a log only grew between two of its signed heads.

#ifndef CORE_VERIFY_AUDIT_H_
#define CORE_VERIFY_AUDIT_H_

#include <optional>
#include <span>
#include <vector>

#include "core/crypto/hash.h"
#include "core/crypto/public_key.h"
#include "core/dsse/envelope.h"
#include "core/verify/report.h"
#include "core/verify/trust.h"

namespace custody {

struct Audit {
  Report report;  // Only its checks are used.
  // Each head's payload, or null unless a trusted key signed it.
  json::Value older;
  json::Value newer;

  json::Value ToJson() const;
};

// Who must have seen the newer head.
struct Witnessing {
  WitnessKeys keys;  // None are needed if this is empty.
  // For a newer head that is not countersigned itself, such as a receipt's: a
  // head that is, and the proof that it extends the newer one.
  std::optional<Envelope> later_head;
  std::vector<Hash> proof;
};

// Uses the head keys and the log id of `trust`. Fails only if a witness key is
// a log's or signed either head, since a log cannot be its own witness.
Result<Audit> AuditHeads(const Envelope& older, const Envelope& newer,
                         std::span<const Hash> proof, const Trust& trust,
                         const Witnessing& witnessing);

}  // namespace custody

#endif  // CORE_VERIFY_AUDIT_H_
