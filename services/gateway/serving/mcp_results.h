// Results in the form that each era's clients accept.

#ifndef SERVICES_GATEWAY_SERVING_MCP_RESULTS_H_
#define SERVICES_GATEWAY_SERVING_MCP_RESULTS_H_

#include "core/json/value.h"

namespace custody {

json::Object InitializeResult(const json::Value& params);
json::Object DiscoverResult();
json::Object ToolListResult(json::Array tools, bool stateless);

// Adds what every result of the stateless revision has.
json::Value AsStateless(json::Object result);

// Earlier revisions allow only an object as structured content.
json::Value AsSessionToolResult(json::Object result);

}  // namespace custody

#endif  // SERVICES_GATEWAY_SERVING_MCP_RESULTS_H_
