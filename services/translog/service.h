#ifndef SERVICES_TRANSLOG_SERVICE_H_
#define SERVICES_TRANSLOG_SERVICE_H_

#include "core/base/result.h"
#include "platform/rpc/server.h"
#include "services/translog/local_log.h"

namespace custody {

// Starts `server` with a TranslogService over `log`, which must outlive it.
Status ServeTranslog(RpcServer& server, const ListenFlags& flags,
                     LocalLog& log);

}  // namespace custody

#endif  // SERVICES_TRANSLOG_SERVICE_H_
