// The HTTP headers that repeat parts of a stateless MCP request, so that a
// proxy can route it without reading the body.

#ifndef SERVICES_GATEWAY_MCP_HEADERS_H_
#define SERVICES_GATEWAY_MCP_HEADERS_H_

#include <string_view>

#include "core/base/result.h"
#include "core/json/value.h"
#include "platform/http/message.h"

namespace custody::mcp {

inline constexpr std::string_view kVersionHeader = "MCP-Protocol-Version";
inline constexpr std::string_view kSessionHeader = "Mcp-Session-Id";
inline constexpr std::string_view kMethodHeader = "Mcp-Method";
inline constexpr std::string_view kNameHeader = "Mcp-Name";

// Fails if the tool's `x-mcp-header` annotations break the rules for them.
Status CheckHeaderAnnotations(const json::Value& definition);

// Adds those for a call of that tool.
void AddCallHeaders(const json::Value& definition, const json::Value& args,
                    HttpHeaders& headers);

// Each fails, naming the header, unless it is there and agrees with the body.
Status CheckNameHeader(const HttpHeaders& headers, std::string_view tool);
Status CheckArgumentHeaders(const HttpHeaders& headers,
                            const json::Value& definition,
                            const json::Value& args);

}  // namespace custody::mcp

#endif  // SERVICES_GATEWAY_MCP_HEADERS_H_
