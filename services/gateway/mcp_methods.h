#ifndef SERVICES_GATEWAY_MCP_METHODS_H_
#define SERVICES_GATEWAY_MCP_METHODS_H_

#include <optional>
#include <string>

#include "core/json/parse.h"
#include "platform/async/task.h"
#include "services/gateway/gateway.h"
#include "services/gateway/session.h"

namespace custody {

// The gateway as an MCP server, whatever carries the messages. Returns the
// JSON-RPC response, or nothing for a message that needs none.
Task<std::optional<std::string>> AnswerMcpMessage(Gateway& gateway,
                                                  Session& session,
                                                  json::Reading message);

}  // namespace custody

#endif  // SERVICES_GATEWAY_MCP_METHODS_H_
