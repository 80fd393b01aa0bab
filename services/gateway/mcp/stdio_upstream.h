#ifndef SERVICES_GATEWAY_MCP_STDIO_UPSTREAM_H_
#define SERVICES_GATEWAY_MCP_STDIO_UPSTREAM_H_

#include <memory>

#include "core/base/instant.h"
#include "core/base/result.h"
#include "platform/async/event_loop.h"
#include "platform/process/child_process.h"
#include "services/gateway/mcp/upstream.h"

namespace custody {

struct StdioUpstreamOptions {
  // Its `environment` is laid over a few harmless inherited variables, such as
  // PATH and HOME. The gateway's other variables stay with the gateway.
  CommandLine command;
  // For each request.
  Duration timeout = std::chrono::seconds(60);
};

// Starts an MCP server and completes the handshake. Blocks, so it is not for
// the loop's own threads.
Result<std::unique_ptr<Upstream>> StartStdioUpstream(
    EventLoop& loop, StdioUpstreamOptions options);

}  // namespace custody

#endif  // SERVICES_GATEWAY_MCP_STDIO_UPSTREAM_H_
