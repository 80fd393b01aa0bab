#ifndef SERVICES_APPROVALS_REQUESTS_HTTP_INBOX_H_
#define SERVICES_APPROVALS_REQUESTS_HTTP_INBOX_H_

#include <memory>

#include "platform/http/server.h"
#include "services/approvals/requests/desk.h"
#include "services/approvals/requests/inbox.h"

namespace custody {

// Serves the web inbox and its API (docs/inbox.md), and announces where. Both
// `desk` and `inbox` must outlive the server.
Result<std::unique_ptr<HttpServer>> ServeInboxOverHttp(
    Runtime runtime, const HttpListenFlags& flags, RequestDesk& desk,
    Inbox& inbox);

}  // namespace custody

#endif  // SERVICES_APPROVALS_REQUESTS_HTTP_INBOX_H_
