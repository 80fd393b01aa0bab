#ifndef SERVICES_GATEWAY_SERVING_SERVICE_H_
#define SERVICES_GATEWAY_SERVING_SERVICE_H_

#include "core/base/result.h"
#include "platform/rpc/server.h"
#include "services/gateway/gateway.h"
#include "services/gateway/serving/callers.h"

namespace custody {

// Starts `server` with a GatewayService over `gateway` and `callers`, which
// must outlive it.
Status ServeGateway(RpcServer& server, const ListenFlags& flags,
                    Gateway& gateway, Callers& callers);

}  // namespace custody

#endif  // SERVICES_GATEWAY_SERVING_SERVICE_H_
