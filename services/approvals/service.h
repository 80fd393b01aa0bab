#ifndef SERVICES_APPROVALS_SERVICE_H_
#define SERVICES_APPROVALS_SERVICE_H_

#include "core/base/result.h"
#include "platform/rpc/server.h"
#include "services/approvals/local_approvals.h"

namespace custody {

// Starts `server` with an ApprovalsService over `approvals`, which must outlive
// it.
Status ServeApprovals(RpcServer& server, const ListenFlags& flags,
                      LocalApprovals& approvals);

}  // namespace custody

#endif  // SERVICES_APPROVALS_SERVICE_H_
