// A tool call and its answer, as every transport sees them.

#ifndef SERVICES_GATEWAY_CALL_H_
#define SERVICES_GATEWAY_CALL_H_

#include <optional>
#include <string>

#include "core/base/result.h"
#include "core/json/value.h"
#include "core/receipt/execution.h"

namespace custody {

struct ToolCall {
  std::string tool;
  json::Value args;      // An object.
  json::Value approval;  // Null if there is none.
  std::optional<std::string> model;
  // Why the request could be read in two ways. Such a call is denied.
  std::optional<std::string> ambiguity;

  // Fails for a request that is not a call at all, and so gets no receipt.
  Status CheckShape() const;
};

struct CallAnswer {
  std::string receipt_id;
  Execution execution;
  bool log_pending = false;

  // The MCP tool result: the upstream's, or the refusal, with our `_meta`.
  json::Value ToToolResult() &&;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_CALL_H_
