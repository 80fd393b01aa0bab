#include "services/gateway/serving/mcp_results.h"

#include <algorithm>
#include <utility>

#include "core/json/write.h"
#include "services/gateway/mcp/protocol.h"

namespace custody {
namespace {

json::Value Capabilities() {
  return json::Object().Set("tools", json::Object().Set("listChanged", true));
}

// What a caller sees depends on its grant, so no cache may share or keep it.
json::Object Uncached(json::Object result) {
  return std::move(result).Set("ttlMs", 0).Set("cacheScope", "private");
}

}  // namespace

json::Object InitializeResult(const json::Value& params) {
  const std::string_view asked = params["protocolVersion"].text();
  const bool known = std::ranges::contains(mcp::kSessionVersions, asked);
  return json::Object()
      .Set("protocolVersion", known ? asked : mcp::kSessionVersions[0])
      .Set("capabilities", Capabilities())
      .Set("serverInfo", mcp::Implementation());
}

json::Object DiscoverResult() {
  return Uncached(
      json::Object()
          .Set("supportedVersions", json::Array{mcp::kStatelessVersion})
          .Set("capabilities", Capabilities()));
}

json::Object ToolListResult(json::Array tools, bool stateless) {
  if (stateless) return Uncached(json::Object().Set("tools", std::move(tools)));
  for (json::Value& tool : tools) {
    if (tool["outputSchema"]["type"].text() != "object") {
      tool.Take("outputSchema");
    }
  }
  return json::Object().Set("tools", std::move(tools));
}

json::Value AsStateless(json::Object result) {
  json::Object meta = result.Take("_meta").value_or(nullptr).members();
  result.Set("_meta",
             std::move(meta).Set(mcp::kServerInfoKey, mcp::Implementation()));
  if (result.Find("resultType") == nullptr) {
    result.Set("resultType", "complete");
  }
  return result;
}

json::Value AsSessionToolResult(json::Object result) {
  const json::Value* structured = result.Find("structuredContent");
  if (structured == nullptr || structured->object() != nullptr) return result;
  if (result.Find("content")->items().empty()) {
    result.Set(
        "content",
        mcp::TextResult(json::Compact(*structured)).Take("content").value());
  }
  result.Take("structuredContent");
  return result;
}

}  // namespace custody
