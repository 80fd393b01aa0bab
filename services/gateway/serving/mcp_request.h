// Reading an agent's MCP requests, of either era.

#ifndef SERVICES_GATEWAY_SERVING_MCP_REQUEST_H_
#define SERVICES_GATEWAY_SERVING_MCP_REQUEST_H_

#include <expected>
#include <string>

#include "core/json/parse.h"
#include "platform/http/message.h"
#include "services/gateway/call.h"
#include "services/gateway/mcp/protocol.h"

namespace custody {

struct McpError {
  mcp::RpcError code;
  std::string text;
  json::Value data;

  // The status that the stateless revision gives it over HTTP.
  int StatelessStatus() const;
};

// Whether the message is of a revision without handshake or session. `headers`
// is null on stdio.
bool IsStateless(const json::Value& message, const HttpHeaders* headers);

// Checks what every such request must carry in `_meta` and in its headers.
std::expected<void, McpError> CheckStatelessRequest(const json::Value& request,
                                                    const HttpHeaders* headers);

// Nothing else of a `tools/call`, or of its `_meta`, goes any further.
ToolCall ReadToolCall(json::Reading message, bool stateless);

}  // namespace custody

#endif  // SERVICES_GATEWAY_SERVING_MCP_REQUEST_H_
