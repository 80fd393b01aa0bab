// What a request to /mcp must pass before its body is read.

#ifndef SERVICES_GATEWAY_SERVING_HTTP_GUARD_H_
#define SERVICES_GATEWAY_SERVING_HTTP_GUARD_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/json/value.h"
#include "platform/http/server.h"

namespace custody {

// A JSON-RPC error that belongs to no method.
HttpResponse McpRefusal(int status, std::string_view why,
                        json::Value id = nullptr);

// Keeps out web pages, including those that rebind a name to this machine.
// `loopback_only` says that no honest request names another host.
std::optional<HttpResponse> RefuseForeignPage(
    const HttpHeaders& headers, const std::vector<std::string>& allowed_origins,
    bool loopback_only);

// For a method or a media type that Streamable HTTP does not have.
std::optional<HttpResponse> RefuseWrongForm(const HttpRequest& request);

// The JSON of the grant that the request presents, or "" if it has none.
Result<std::string> PresentedGrant(const HttpHeaders& headers);

}  // namespace custody

#endif  // SERVICES_GATEWAY_SERVING_HTTP_GUARD_H_
