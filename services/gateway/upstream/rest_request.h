// Turning a tool call into an HTTP request.

#ifndef SERVICES_GATEWAY_UPSTREAM_REST_REQUEST_H_
#define SERVICES_GATEWAY_UPSTREAM_REST_REQUEST_H_

#include <optional>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/json/value.h"

namespace custody {

struct RestTool {
  std::string name;
  std::string method = "GET";
  std::string path;  // Each {name} takes that argument.
  // The arguments for the query. By default all that remain, if there is no
  // body.
  std::optional<std::vector<std::string>> query;
  std::string body = "json";  // Or "form" or "none".
  std::optional<std::string> idempotency_header;
  json::Value definition;
};

struct RestRequest {
  std::string target;  // The path under the base address, and the query.
  std::optional<std::string> body;
  std::string content_type;
  std::vector<std::string> dropped_arguments;

  // Fails for arguments that could reach another endpoint, or that a server
  // could read as other arguments.
  static Result<RestRequest> Of(const RestTool& tool, const json::Value& args);
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_UPSTREAM_REST_REQUEST_H_
