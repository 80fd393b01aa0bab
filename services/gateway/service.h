#ifndef SERVICES_GATEWAY_SERVICE_H_
#define SERVICES_GATEWAY_SERVICE_H_

#include "core/base/result.h"
#include "platform/rpc/server.h"
#include "services/gateway/gateway.h"

namespace custody {

// Starts `server` with a GatewayService over `gateway`, which must outlive it.
Status ServeGateway(RpcServer& server, const ListenFlags& flags,
                    Gateway& gateway);

}  // namespace custody

#endif  // SERVICES_GATEWAY_SERVICE_H_
