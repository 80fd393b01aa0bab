// The routes under a tenant's prefix (docs/log.md).

#ifndef SERVICES_TRANSLOG_FRONTS_HTTP_ROUTES_H_
#define SERVICES_TRANSLOG_FRONTS_HTTP_ROUTES_H_

#include <cstdint>
#include <string_view>

#include "platform/http/server.h"
#include "services/translog/tenants/notes.h"
#include "services/translog/tenants/tenant.h"

namespace custody {

// A request that has been admitted to a route.
struct LogRequest {
  Tenant& tenant;
  Notes& notes;
  const HttpRequest& http;
  std::string_view route;  // The path after the prefix.
};

struct LogRoute {
  enum class Needs : uint8_t { kNothing, kToken };

  std::string_view method;
  std::string_view path;  // One that ends in a slash takes all below it.
  Needs needs;
  // The text of a kInvalid or kNotFound error is for the client.
  Task<Result<HttpResponse>> (*answer)(LogRequest request);
};

// Null if there is none.
const LogRoute* FindLogRoute(std::string_view method, std::string_view path);

}  // namespace custody

#endif  // SERVICES_TRANSLOG_FRONTS_HTTP_ROUTES_H_
