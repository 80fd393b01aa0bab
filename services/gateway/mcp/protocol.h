// The parts of JSON-RPC and MCP that both directions share.

#ifndef SERVICES_GATEWAY_MCP_PROTOCOL_H_
#define SERVICES_GATEWAY_MCP_PROTOCOL_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/json/value.h"

namespace custody::mcp {

// The limit on a message from an agent or an upstream, and the most that a
// config may raise it to.
inline constexpr size_t kDefaultMessageBytes = size_t{16} << 20;
inline constexpr size_t kMaxMessageBytes = size_t{32} << 20;

// The revisions that begin with a handshake, newest first, and the one in which
// each request stands alone.
inline constexpr std::string_view kSessionVersions[] = {
    "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", "2024-10-07"};
inline constexpr std::string_view kStatelessVersion = "2026-07-28";

inline constexpr std::string_view kCancelledMethod = "notifications/cancelled";
inline constexpr std::string_view kProgressMethod = "notifications/progress";
inline constexpr std::string_view kToolsChangedMethod =
    "notifications/tools/list_changed";
inline constexpr std::string_view kListenMethod = "subscriptions/listen";

// The stateless revision's keys in `_meta`.
inline constexpr std::string_view kVersionKey =
    "io.modelcontextprotocol/protocolVersion";
inline constexpr std::string_view kCapabilitiesKey =
    "io.modelcontextprotocol/clientCapabilities";
inline constexpr std::string_view kClientInfoKey =
    "io.modelcontextprotocol/clientInfo";
inline constexpr std::string_view kServerInfoKey =
    "io.modelcontextprotocol/serverInfo";
inline constexpr std::string_view kSubscriptionKey =
    "io.modelcontextprotocol/subscriptionId";

// Our keys in `_meta`. From the agent:
inline constexpr std::string_view kApprovalKey = "agent-custody/approval";
inline constexpr std::string_view kModelKey = "agent-custody/model";
// Also to the upstream and back to the agent:
inline constexpr std::string_view kOperationKey = "agent-custody/operation";
// To the upstream, the first of them also to the agent:
inline constexpr std::string_view kReceiptKey = "agent-custody/receipt";
inline constexpr std::string_view kAgentKey = "agent-custody/agent";
inline constexpr std::string_view kPrincipalKey = "agent-custody/principal";
inline constexpr std::string_view kObservedKey = "agent-custody/observed";
// From the upstream:
inline constexpr std::string_view kFactsKey = "agent-custody/facts";
inline constexpr std::string_view kUpstreamSignatureKey =
    "agent-custody/upstream-signature";
// To the agent:
inline constexpr std::string_view kLogPendingKey = "agent-custody/log-pending";
inline constexpr std::string_view kRetryReceiptKey =
    "agent-custody/retry-receipt";
inline constexpr std::string_view kAuthorizationKey =
    "agent-custody/authorization";
inline constexpr std::string_view kRequestKey =
    "agent-custody/approval-request";

enum class RpcError : int16_t {
  kParse = -32700,
  kInvalidRequest = -32600,
  kMethodNotFound = -32601,
  kInvalidParams = -32602,
  kInternal = -32603,
  kRefused = -32000,  // By the HTTP transport.
  kHeaderMismatch = -32020,
  kMissingCapability = -32021,
  kUnsupportedVersion = -32022,
};

// The gateway's `serverInfo` and `clientInfo`.
json::Value Implementation();

// A tool result of one text item.
json::Object TextResult(std::string text);

std::string ResultMessage(json::Value id, json::Value result);
std::string ErrorMessage(json::Value id, RpcError code, std::string_view text,
                         json::Value data = {});
std::string NotificationMessage(std::string_view method, json::Object params);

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
