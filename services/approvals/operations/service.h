#ifndef SERVICES_APPROVALS_OPERATIONS_SERVICE_H_
#define SERVICES_APPROVALS_OPERATIONS_SERVICE_H_

#include "platform/rpc/server.h"
#include "services/approvals/operations/operations.h"

namespace custody {

// Adds an OperationsService to `server`, before that starts. `operations` must
// outlive it.
void AddOperationsService(RpcServer& server, Operations& operations);

}  // namespace custody

#endif  // SERVICES_APPROVALS_OPERATIONS_SERVICE_H_
