#ifndef SERVICES_APPROVALS_REMOTE_APPROVALS_H_
#define SERVICES_APPROVALS_REMOTE_APPROVALS_H_

#include <memory>

#include "core/base/result.h"
#include "platform/config/endpoint.h"
#include "platform/runtime/runtime.h"
#include "services/approvals/approvals.h"

namespace custody {

// A client of custody-approvals. It asks about every call, since only the
// service knows its current rules, and never repeats a consume.
Result<std::unique_ptr<Approvals>> ConnectToApprovals(Runtime runtime,
                                                      const Endpoint& endpoint);

}  // namespace custody

#endif  // SERVICES_APPROVALS_REMOTE_APPROVALS_H_
