#include "services/gateway/mcp_methods.h"

#include <algorithm>
#include <utility>

#include "core/json/key_case.h"
#include "services/gateway/mcp/protocol.h"

namespace custody {
namespace {

using mcp::RpcError;

json::Value Initialize(const json::Value& params) {
  const std::string_view asked = params["protocolVersion"].text();
  const bool known = std::ranges::contains(mcp::kProtocolVersions, asked);
  return json::Object()
      .Set("protocolVersion", known ? asked : mcp::kProtocolVersions[0])
      .Set("capabilities", json::Object().Set("tools", json::Object()))
      .Set("serverInfo", mcp::Implementation());
}

// Nothing else of the agent's request, or of its `_meta`, goes any further.
ToolCall ReadCall(json::Reading message) {
  ToolCall call{.ambiguity = std::move(message.ambiguity)};
  const Status distinct =
      json::RefuseCaseTwins(message.value.members()).and_then([&] {
        return json::RefuseCaseTwins(message.value["params"].members());
      });
  if (!call.ambiguity && !distinct) call.ambiguity = distinct.error().message;

  json::Value params = message.value.Take("params");
  json::Value meta = params.Take("_meta");
  call.tool = params["name"].text();
  call.args = params.Take("arguments");
  if (call.args.is_null()) call.args = json::Object();
  call.approval = meta.Take(mcp::kApprovalKey);
  if (const std::string* model = meta[mcp::kModelKey].string()) {
    call.model = *model;
  }
  return call;
}

}  // namespace

Task<std::optional<std::string>> AnswerMcpMessage(Gateway& gateway,
                                                  Session& session,
                                                  json::Reading message) {
  const json::Value& request = message.value;
  const std::string method(request["method"].text());
  const bool is_response =
      method.empty() && (request.Has("result") || request.Has("error"));
  if (is_response || (!method.empty() && !request.Has("id"))) {
    co_return std::nullopt;
  }

  const bool has_id =
      request["id"].string() != nullptr || request["id"].number() != nullptr;
  json::Value id = has_id ? request["id"] : json::Value();
  if (!has_id || method.empty() || request["jsonrpc"].text() != "2.0") {
    co_return mcp::ErrorMessage(
        std::move(id), RpcError::kInvalidRequest,
        "expected one JSON-RPC 2.0 request, with an id and a method");
  }
  if (method == "tools/call") {
    Result<CallAnswer> answer =
        co_await gateway.Call(session, ReadCall(std::move(message)));
    if (answer) {
      co_return mcp::ResultMessage(std::move(id),
                                   std::move(*answer).ToToolResult());
    }
    const bool malformed = answer.error().code == ErrorCode::kInvalid;
    co_return mcp::ErrorMessage(
        std::move(id),
        malformed ? RpcError::kInvalidParams : RpcError::kInternal,
        answer.error().message);
  }
  if (method == "tools/list") {
    json::Array tools =
        gateway.parts().catalog.DefinitionsFor(session.grant().grant());
    co_return mcp::ResultMessage(std::move(id),
                                 json::Object().Set("tools", std::move(tools)));
  }
  if (method == "initialize") {
    co_return mcp::ResultMessage(std::move(id), Initialize(request["params"]));
  }
  if (method == "ping") {
    co_return mcp::ResultMessage(std::move(id), json::Object());
  }
  co_return mcp::ErrorMessage(std::move(id), RpcError::kMethodNotFound,
                              "Method not found");
}

}  // namespace custody
