// Both ends of RequestsService.

#ifndef SERVICES_APPROVALS_REQUESTS_GRPC_INBOX_H_
#define SERVICES_APPROVALS_REQUESTS_GRPC_INBOX_H_

#include <memory>

#include "platform/rpc/server.h"
#include "services/approvals/requests/inbox.h"

namespace custody {

// Adds it to `server`, before that starts. `inbox` must outlive it.
void AddRequestsService(RpcServer& server, Inbox& inbox);

// Whoever may connect sees every request, so a `reader` is ignored.
Result<std::unique_ptr<Inbox>> ConnectToInbox(FileSystem& files,
                                              const Endpoint& endpoint);

}  // namespace custody

#endif  // SERVICES_APPROVALS_REQUESTS_GRPC_INBOX_H_
