#include "platform/http/url.h"

#include <curl/curl.h>

#include <memory>

#include "platform/config/endpoint.h"

namespace custody {

Result<Url> Url::Parse(const std::string& text) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(
      curl_url(), curl_url_cleanup);
  const auto part = [&](CURLUPart which) {
    char* value = nullptr;
    curl_url_get(parsed.get(), which, &value, 0);
    std::string copy = value != nullptr ? value : "";
    curl_free(value);
    return copy;
  };
  const bool valid =
      curl_url_set(parsed.get(), CURLUPART_URL, text.c_str(), 0) == CURLUE_OK;
  const std::string scheme = part(CURLUPART_SCHEME);
  if (!valid || (scheme != "http" && scheme != "https")) {
    return Fail("must be an http:// or https:// address");
  }
  if (!part(CURLUPART_USER).empty() || !part(CURLUPART_PASSWORD).empty()) {
    return Fail("must not hold a user name or password");
  }
  const HostPort host{.host = part(CURLUPART_HOST)};
  const std::string port = part(CURLUPART_PORT);
  return Url{.origin = Format("{}://{}{}{}", scheme, host.host,
                              port.empty() ? "" : ":", port),
             .path = part(CURLUPART_PATH),
             .query = part(CURLUPART_QUERY),
             .tls = scheme == "https",
             .loopback = host.IsLoopback()};
}

std::string Url::ToString() const {
  return Format("{}{}{}{}", origin, path, query.empty() ? "" : "?", query);
}

std::string Url::Under(std::string_view route) const {
  return Format("{}{}{}{}", origin, path, path.ends_with('/') ? "" : "/",
                route);
}

}  // namespace custody
