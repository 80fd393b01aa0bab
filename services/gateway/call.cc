#include "services/gateway/call.h"

#include <utility>
#include <vector>

#include "services/gateway/continuation.h"
#include "services/gateway/mcp/protocol.h"

namespace custody {
namespace {

std::string_view PrefixFor(ExecutionStatus status) {
  if (status == ExecutionStatus::kDenied) return "Denied by policy";
  return status == ExecutionStatus::kWithheld ? "Not executed"
                                              : "Upstream error";
}

// An upstream must not speak for the gateway.
bool MayComeFromUpstream(std::string_view key) {
  return key.starts_with("agent-custody/")
             ? key == mcp::kFactsKey || key == mcp::kUpstreamSignatureKey
             : key != mcp::kServerInfoKey;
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

std::string CallAnswer::RefusalText() const {
  return Format("{}: {} (receipt {})", PrefixFor(execution.status),
                execution.reason, receipt_id);
}

json::Object CallAnswer::ToToolResult() && {
  json::Value result =
      earlier_result ? *std::move(earlier_result)
      : Ran(execution.status)
          ? std::move(execution.result)
          : json::Value(mcp::TextResult(RefusalText()).Set("isError", true));
  if (!AsksForInput(result)) {
    result.Take("resultType");
    if (!result.Has("content")) result.object()->Set("content", json::Array());
  }
  std::vector<json::Member> relayed;
  for (const json::Value theirs = result.Take("_meta");
       const json::Member& member : theirs.members()) {
    if (MayComeFromUpstream(member.key)) relayed.push_back(member);
  }
  json::Object all =
      json::Object(std::move(relayed)).Set(mcp::kReceiptKey, receipt_id);
  if (log_pending) all.Set(mcp::kLogPendingKey, true);
  for (const auto& [key, value] : meta) all.Set(key, value);
  return std::move(*result.object()).Set("_meta", std::move(all));
}

}  // namespace custody
