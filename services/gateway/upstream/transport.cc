#include "services/gateway/upstream/transport.h"

#include <utility>

#include "core/json/write.h"
#include "services/gateway/mcp/protocol.h"

namespace custody {

std::string RpcCall::ToMessage(int64_t id) && {
  if (json::Value* meta = params.Find("_meta");
      meta != nullptr && control != nullptr && control->on_progress) {
    meta->object()->Set("progressToken", id);
  }
  return json::Compact(json::Object()
                           .Set("jsonrpc", "2.0")
                           .Set("id", id)
                           .Set("method", method)
                           .Set("params", std::move(params)));
}

UpstreamAnswer ResultOf(json::Value response) {
  if (json::Value error = response.Take("error"); !error.is_null()) {
    std::string message =
        Format("MCP error {}: {}", json::Compact(error["code"]),
               error["message"].text());
    return std::unexpected(UpstreamError{Delivery::kAnswered,
                                         std::move(message), std::move(error)});
  }
  if (response["result"].object() == nullptr) {
    return Undelivered(Delivery::kAnswered, "the answer holds no result");
  }
  return response.Take("result");
}

std::optional<std::string> Replies::To(const json::Value& request) {
  std::string reply =
      request["method"].text() == "ping"
          ? mcp::ResultMessage(request["id"], json::Object())
          : mcp::ErrorMessage(request["id"], mcp::RpcError::kMethodNotFound,
                              "Method not found");
  // The id is repeated, and may be of any length.
  const size_t cost = 1 + reply.size() / 1024;
  if (!rate_.Admit(static_cast<double>(cost))) return std::nullopt;
  return reply;
}

std::string CancelMessage(int64_t id) {
  return mcp::NotificationMessage(mcp::kCancelledMethod,
                                  json::Object().Set("requestId", id));
}

}  // namespace custody
