#ifndef SERVICES_GATEWAY_UPSTREAM_STDIO_TRANSPORT_H_
#define SERVICES_GATEWAY_UPSTREAM_STDIO_TRANSPORT_H_

#include <memory>

#include "platform/async/event_loop.h"
#include "platform/process/child_process.h"
#include "services/gateway/upstream/transport.h"

namespace custody {

// Starts an MCP server. The command's environment is laid over a few harmless
// inherited variables, such as PATH and HOME; the gateway's other variables
// stay with the gateway.
Result<std::shared_ptr<McpTransport>> StartStdioTransport(
    EventLoop& loop, CommandLine command, const UpstreamLimits& limits,
    TransportEvents events);

}  // namespace custody

#endif  // SERVICES_GATEWAY_UPSTREAM_STDIO_TRANSPORT_H_
