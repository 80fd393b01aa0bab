#include "services/gateway/serving/mcp_request.h"

#include <utility>

#include "core/json/key_case.h"
#include "services/gateway/mcp/headers.h"

namespace custody {
namespace {

using mcp::RpcError;

std::unexpected<McpError> Mismatch(std::string text) {
  return std::unexpected(McpError{RpcError::kHeaderMismatch, std::move(text)});
}

}  // namespace

int McpError::StatelessStatus() const {
  switch (code) {
    case RpcError::kMethodNotFound:
      return 404;
    case RpcError::kInvalidParams:
    case RpcError::kInternal:
      return 200;
    default:
      return 400;
  }
}

bool IsStateless(const json::Value& message, const HttpHeaders* headers) {
  if (message["params"]["_meta"].Has(mcp::kVersionKey)) return true;
  const std::string_view method = message["method"].text();
  if (method == "initialize") return false;
  return method == "server/discover" ||
         (headers != nullptr &&
          headers->Find(mcp::kVersionHeader) == mcp::kStatelessVersion);
}

std::expected<void, McpError> CheckStatelessRequest(
    const json::Value& request, const HttpHeaders* headers) {
  const json::Value& meta = request["params"]["_meta"];
  const std::string* version = meta[mcp::kVersionKey].string();
  if (version == nullptr || meta[mcp::kCapabilitiesKey].object() == nullptr) {
    return std::unexpected(
        McpError{RpcError::kInvalidParams,
                 Format("_meta must hold {} and {}", mcp::kVersionKey,
                        mcp::kCapabilitiesKey)});
  }
  if (headers != nullptr && headers->Find(mcp::kVersionHeader) != *version) {
    return Mismatch(Format("the header {} is missing or does not match _meta",
                           mcp::kVersionHeader));
  }
  if (*version != mcp::kStatelessVersion) {
    return std::unexpected(
        McpError{RpcError::kUnsupportedVersion, "Unsupported protocol version",
                 json::Object()
                     .Set("supported", json::Array{mcp::kStatelessVersion})
                     .Set("requested", *version)});
  }
  if (headers == nullptr) return {};
  const std::string_view method = request["method"].text();
  if (headers->Find(mcp::kMethodHeader) != method) {
    return Mismatch(
        Format("the header {} is missing or does not match the body",
               mcp::kMethodHeader));
  }
  if (method != "tools/call") return {};
  const Status named =
      mcp::CheckNameHeader(*headers, request["params"]["name"].text());
  if (!named) return Mismatch(named.error().message);
  return {};
}

ToolCall ReadToolCall(json::Reading message, bool stateless) {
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
  call.operation_id = meta[mcp::kOperationKey].text();
  if (const std::string* model = meta[mcp::kModelKey].string()) {
    call.model = *model;
  }
  if (stateless) {
    call.capabilities = meta.Take(mcp::kCapabilitiesKey);
    call.input_responses = params.Take("inputResponses");
    call.request_state = params.Take("requestState");
  }
  return call;
}

}  // namespace custody
