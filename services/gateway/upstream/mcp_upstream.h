#ifndef SERVICES_GATEWAY_UPSTREAM_MCP_UPSTREAM_H_
#define SERVICES_GATEWAY_UPSTREAM_MCP_UPSTREAM_H_

#include <memory>

#include "platform/async/event_loop.h"
#include "services/gateway/upstream/config.h"
#include "services/gateway/upstream/upstream.h"

namespace custody {

// An MCP server on stdio or HTTP, which is restarted or reconnected whenever it
// is lost, and whose list of tools is kept current.
std::unique_ptr<Upstream> MakeMcpUpstream(EventLoop& loop,
                                          UpstreamConfig config);

}  // namespace custody

#endif  // SERVICES_GATEWAY_UPSTREAM_MCP_UPSTREAM_H_
