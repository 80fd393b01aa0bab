#ifndef WEB_VERIFIER_ACCOUNT_H_
#define WEB_VERIFIER_ACCOUNT_H_

#include "core/json/value.h"
#include "core/verify/trust.h"

namespace custody::web {

// What a report's statement says, for the page to draw: the call, each
// signature, and each withheld value that `disclosure`, which may be null, or
// the capture key opens. It is the Account of types.js, and decides no verdict.
json::Value AccountOf(const json::Value& statement, const json::Value& bundle,
                      const Trust& trust, const json::Value* disclosure);

}  // namespace custody::web

#endif  // WEB_VERIFIER_ACCOUNT_H_
