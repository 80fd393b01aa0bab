#ifndef SERVICES_TRANSLOG_FRONTS_RPC_SERVICE_H_
#define SERVICES_TRANSLOG_FRONTS_RPC_SERVICE_H_

#include "core/base/result.h"
#include "platform/rpc/server.h"
#include "services/translog/tenants/tenants.h"

namespace custody {

// Starts `server` with a TranslogService over `tenants`, which must outlive it.
Status ServeTranslog(RpcServer& server, const ListenFlags& flags,
                     Tenants& tenants);

}  // namespace custody

#endif  // SERVICES_TRANSLOG_FRONTS_RPC_SERVICE_H_
