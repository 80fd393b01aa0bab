// A tool call and its answer, as every transport sees them.

#ifndef SERVICES_GATEWAY_CALL_H_
#define SERVICES_GATEWAY_CALL_H_

#include <optional>
#include <string>

#include "core/base/result.h"
#include "core/json/value.h"
#include "core/receipt/execution.h"
#include "services/gateway/upstream/upstream.h"

namespace custody {

struct ToolCall {
  std::string tool;
  json::Value args;      // An object.
  json::Value approval;  // Null if there is none.
  std::optional<std::string> model;
  std::string operation_id;  // For a payment.
  // From an agent that can be asked for input. Each is null if it is absent.
  json::Value capabilities;
  json::Value input_responses;
  json::Value request_state;
  CallControl* control = nullptr;  // Must outlive the call.
  // False once it has been held for an approval.
  bool may_wait = true;
  // Why the request could be read in two ways. Such a call is denied.
  std::optional<std::string> ambiguity;

  // Fails for a request that is not a call at all, and so gets no receipt.
  Status CheckShape() const;
};

struct CallAnswer {
  struct ProtocolError {
    mcp::RpcError code;
    json::Value data;
  };

  std::string receipt_id;
  Execution execution;
  // Why the tool did not answer: one of a few fixed words (docs/clients.md).
  std::string_view reason_code;
  bool log_pending = false;
  // For a payment's retry: what the agent gets in place of the refusal.
  std::optional<json::Object> earlier_result;
  // Laid over the result's `_meta`.
  json::Object meta;
  // Set if MCP wants this refusal as a JSON-RPC error.
  std::optional<ProtocolError> protocol_error;

  std::string RefusalText() const;

  // The MCP tool result: the upstream's, or the refusal, with our `_meta`.
  json::Object ToToolResult() &&;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_CALL_H_
