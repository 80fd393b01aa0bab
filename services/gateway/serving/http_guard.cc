#include "services/gateway/serving/http_guard.h"

#include <algorithm>
#include <utility>

#include "core/crypto/encoding.h"
#include "core/text/utf8.h"
#include "platform/config/endpoint.h"
#include "services/gateway/mcp/protocol.h"

namespace custody {
namespace {

bool Accepts(const HttpHeaders& headers, std::string_view type) {
  const std::string accept = AsciiLower(headers.Find("accept").value_or("*/*"));
  return accept.contains(type) || accept.contains("*/*");
}

}  // namespace

HttpResponse McpRefusal(int status, std::string_view why, json::Value id) {
  HttpResponse response = HttpResponse::JsonText(
      status, mcp::ErrorMessage(std::move(id), mcp::RpcError::kRefused, why));
  if (status == 429 || status == 503) response.headers.Set("retry-after", "1");
  if (status == 405) response.headers.Set("allow", "GET, POST, DELETE");
  return response;
}

std::optional<HttpResponse> RefuseForeignPage(
    const HttpHeaders& headers, const std::vector<std::string>& allowed_origins,
    bool loopback_only) {
  const std::string host = AsciiLower(headers.Find("host").value_or(""));
  const bool local = HostPort::NamesLoopback(host);
  if (loopback_only && !local) {
    return McpRefusal(
        403,
        "Host is not this machine; behind a proxy, start the gateway with "
        "--trust-proxy");
  }
  const auto header = headers.Find("origin");
  if (!header) return std::nullopt;
  const std::string origin = AsciiLower(*header);
  if (std::ranges::contains(allowed_origins, origin) ||
      (local && (origin == "http://" + host || origin == "https://" + host))) {
    return std::nullopt;
  }
  return McpRefusal(403,
                    "this Origin is not in the gateway's http.allowedOrigins");
}

std::optional<HttpResponse> RefuseWrongForm(const HttpRequest& request) {
  if (request.method == "DELETE") return std::nullopt;
  const bool posts = request.method == "POST";
  if (!posts && request.method != "GET") {
    return McpRefusal(405, "use POST, GET or DELETE");
  }
  if (!Accepts(request.headers, "text/event-stream") ||
      (posts && !Accepts(request.headers, "application/json"))) {
    return McpRefusal(
        406, "Accept must list application/json and text/event-stream");
  }
  if (posts && request.headers.MediaType() != "application/json") {
    return McpRefusal(415, "Content-Type must be application/json");
  }
  return std::nullopt;
}

Result<std::string> PresentedGrant(const HttpHeaders& headers) {
  std::string text(headers.Find("x-agent-custody-grant").value_or(""));
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  text.resize((text.size() + 3) / 4 * 4, '=');
  if (const auto json = FromBase64(text)) {
    return std::string(WithoutByteOrderMark(*json));
  }
  return Fail(
      "a grant is required: X-Agent-Custody-Grant must be the base64url of its "
      "JSON");
}

}  // namespace custody
