#include "services/gateway/call.h"

#include <utility>

#include "services/gateway/mcp/protocol.h"

namespace custody {
namespace {

std::string_view PrefixFor(ExecutionStatus status) {
  if (status == ExecutionStatus::kDenied) return "Denied by policy";
  return status == ExecutionStatus::kWithheld ? "Not executed"
                                              : "Upstream error";
}

}  // namespace

Status ToolCall::CheckShape() const {
  constexpr size_t kMaxNameBytes = 1024;
  if (tool.empty()) return Fail("a call must name its tool");
  if (tool.size() > kMaxNameBytes ||
      model.value_or("").size() > kMaxNameBytes) {
    return Fail("a tool's or model's name may hold at most {} bytes",
                kMaxNameBytes);
  }
  if (args.object() == nullptr) {
    return Fail("a call's arguments must be a JSON object");
  }
  return {};
}

json::Value CallAnswer::ToToolResult() && {
  json::Object result;
  if (Ran(execution.status)) {
    result = std::move(*execution.result.object());
    if (result.Find("content") == nullptr) result.Set("content", json::Array());
  } else {
    const std::string text =
        Format("{}: {} (receipt {})", PrefixFor(execution.status),
               execution.reason, receipt_id);
    json::Array content;
    content.emplace_back(json::Object().Set("type", "text").Set("text", text));
    result.Set("content", std::move(content)).Set("isError", true);
  }
  json::Object meta = result.Take("_meta").value_or(nullptr).members();
  meta.Set(mcp::kReceiptKey, receipt_id);
  meta.Take(mcp::kLogPendingKey);  // Not for an upstream to claim.
  if (log_pending) meta.Set(mcp::kLogPendingKey, true);
  return std::move(result).Set("_meta", std::move(meta));
}

}  // namespace custody
