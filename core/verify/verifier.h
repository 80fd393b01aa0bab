#ifndef CORE_VERIFY_VERIFIER_H_
#define CORE_VERIFY_VERIFIER_H_

#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/crypto/signature_cache.h"
#include "core/json/value.h"
#include "core/verify/report.h"
#include "core/verify/trust.h"

namespace custody {

// Checks receipts offline. It reads no clock, so a verdict never changes.
// Thread-safe, and faster on many receipts than one verifier for each.
class Verifier {
 public:
  explicit Verifier(Trust trust);

  const Trust& trust() const { return trust_; }

  // Fails only if `bundle` is not shaped like one. Anything wrong inside it is
  // a failed check. A `disclosure` supplies values that the receipt withholds.
  Result<Report> Verify(const json::Value& bundle,
                        const json::Value* disclosure = nullptr) const;

 private:
  Trust trust_;
  const std::vector<std::string> standing_notes_;
  mutable SignatureCache cache_;
};

}  // namespace custody

#endif  // CORE_VERIFY_VERIFIER_H_
