// A tool may answer that it needs input, and be called again with it. Each
// round is a call of its own, tied to the one before by a state that we seal.

#ifndef SERVICES_GATEWAY_CONTINUATION_H_
#define SERVICES_GATEWAY_CONTINUATION_H_

#include <optional>
#include <string>
#include <string_view>

#include "core/base/instant.h"
#include "core/base/result.h"
#include "core/crypto/hash.h"
#include "core/crypto/public_key.h"
#include "core/json/value.h"

namespace custody {

// The call that a state is good for.
struct ContinuedCall {
  const Hash& grant;
  std::string_view tool;
  const json::Value& args;
};

struct EarlierRound {
  std::string receipt_id;
  json::Value upstream_state;  // Null if the upstream gave none.
};

// Every gateway with the same key accepts the same states. Thread-safe.
class StateSeal {
 public:
  explicit StateSeal(const Signer& gateway_key);

  std::string Seal(const ContinuedCall& call, const EarlierRound& round,
                   Instant now) const;
  Result<EarlierRound> Open(const ContinuedCall& call, std::string_view sealed,
                            Instant now) const;

 private:
  std::string Tag(const ContinuedCall& call, std::string_view content) const;

  Hash secret_;
};

// Those of an agent's capabilities that a round of input can use.
json::Object InputCapabilities(const json::Value& declared);

// Whether a result is something other than the call's outcome.
bool AsksForInput(const json::Value& result);
bool IsHandleOrUnknown(const json::Value& result);

}  // namespace custody

#endif  // SERVICES_GATEWAY_CONTINUATION_H_
