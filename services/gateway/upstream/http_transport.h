#ifndef SERVICES_GATEWAY_UPSTREAM_HTTP_TRANSPORT_H_
#define SERVICES_GATEWAY_UPSTREAM_HTTP_TRANSPORT_H_

#include <memory>

#include "platform/async/event_loop.h"
#include "platform/http/remote.h"
#include "services/gateway/upstream/transport.h"

namespace custody {

// MCP's Streamable HTTP, with or without a session. `client` must outlive the
// transport's requests and its Close.
std::shared_ptr<McpTransport> MakeHttpTransport(EventLoop& loop,
                                                HttpClient& client,
                                                HttpRemote remote,
                                                const UpstreamLimits& limits,
                                                TransportEvents events);

// What an error of HttpClient says of the call.
std::unexpected<UpstreamError> FromHttpError(const Error& error,
                                             const UpstreamLimits& limits);

}  // namespace custody

#endif  // SERVICES_GATEWAY_UPSTREAM_HTTP_TRANSPORT_H_
