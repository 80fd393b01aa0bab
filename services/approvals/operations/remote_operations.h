#ifndef SERVICES_APPROVALS_OPERATIONS_REMOTE_OPERATIONS_H_
#define SERVICES_APPROVALS_OPERATIONS_REMOTE_OPERATIONS_H_

#include <memory>

#include "platform/config/endpoint.h"
#include "platform/runtime/runtime.h"
#include "services/approvals/operations/operations.h"

namespace custody {

// A client of the operations that custody-approvals serves.
Result<std::unique_ptr<Operations>> ConnectToOperations(
    Runtime runtime, const Endpoint& endpoint);

}  // namespace custody

#endif  // SERVICES_APPROVALS_OPERATIONS_REMOTE_OPERATIONS_H_
