#ifndef SERVICES_VERIFIER_SERVICE_H_
#define SERVICES_VERIFIER_SERVICE_H_

#include "core/base/result.h"
#include "core/verify/verifier.h"
#include "platform/rpc/server.h"

namespace custody {

// Starts `server` with a VerifierService over `verifier`, which must outlive
// it.
Status ServeVerifier(RpcServer& server, const ListenFlags& flags,
                     const Verifier& verifier, WitnessKeys witnesses);

}  // namespace custody

#endif  // SERVICES_VERIFIER_SERVICE_H_
