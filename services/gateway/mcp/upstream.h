#ifndef SERVICES_GATEWAY_MCP_UPSTREAM_H_
#define SERVICES_GATEWAY_MCP_UPSTREAM_H_

#include <string>
#include <vector>

#include "core/base/instant.h"
#include "core/base/result.h"
#include "core/json/value.h"
#include "platform/async/task.h"

namespace custody {

// A server of tools behind the gateway. Thread-safe.
class Upstream {
 public:
  virtual ~Upstream() = default;

  // The MCP definitions of its tools. Each has a `name`.
  virtual Task<Result<std::vector<json::Value>>> ListTools() = 0;

  // Fails once a call could no longer reach it.
  virtual Status CheckAlive() const = 0;

  // Sends `tools/call` without waiting for anything first, and never again. If
  // the upstream will not take it within `valid_for`, it is never delivered.
  // Returns the result, an object. After an error the tool may have acted.
  virtual Task<Result<json::Value>> CallTool(json::Value params,
                                             Duration valid_for) = 0;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_MCP_UPSTREAM_H_
