// The parts of JSON-RPC and MCP that both directions share.

#ifndef SERVICES_GATEWAY_MCP_PROTOCOL_H_
#define SERVICES_GATEWAY_MCP_PROTOCOL_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/json/value.h"

namespace custody::mcp {

// The longest message from an agent or an upstream.
inline constexpr size_t kMaxMessageBytes = size_t{16} << 20;

// Newest first.
inline constexpr std::string_view kProtocolVersions[] = {
    "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", "2024-10-07"};

// Our keys in `_meta`. From the agent:
inline constexpr std::string_view kApprovalKey = "agent-custody/approval";
inline constexpr std::string_view kModelKey = "agent-custody/model";
// To the upstream, the first of them also to the agent:
inline constexpr std::string_view kReceiptKey = "agent-custody/receipt";
inline constexpr std::string_view kAgentKey = "agent-custody/agent";
inline constexpr std::string_view kPrincipalKey = "agent-custody/principal";
inline constexpr std::string_view kObservedKey = "agent-custody/observed";
// From the upstream:
inline constexpr std::string_view kFactsKey = "agent-custody/facts";
// To the agent:
inline constexpr std::string_view kLogPendingKey = "agent-custody/log-pending";

enum class RpcError : int16_t {
  kParse = -32700,
  kInvalidRequest = -32600,
  kMethodNotFound = -32601,
  kInvalidParams = -32602,
  kInternal = -32603,
};

// The gateway's `serverInfo` and `clientInfo`.
json::Value Implementation();

// The `params` of a `tools/call`.
json::Value CallParams(std::string_view tool, json::Value args,
                       json::Object meta);

std::string ResultMessage(json::Value id, json::Value result);
std::string ErrorMessage(json::Value id, RpcError code, std::string_view text);

// Finds the `id` of a message that is too long or too deep to parse, so that
// its failure can be reported at once and to the right caller.
class IdScanner {
 public:
  void Feed(std::string_view piece);

  // Null if the message has no id, or is not a JSON object.
  json::Value id() const;
  // False for a response.
  bool has_method() const { return has_method_; }

 private:
  void EndMember();

  int64_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
  std::string member_;  // The start of the current top-level member.
  std::string id_member_;
  bool has_method_ = false;
};

}  // namespace custody::mcp

#endif  // SERVICES_GATEWAY_MCP_PROTOCOL_H_
