#include "platform/config/endpoint.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <cstdint>

#include "core/base/digits.h"

namespace custody {

Result<HostPort> HostPort::Parse(std::string_view address) {
  const size_t colon = address.rfind(':');
  const std::string_view host = address.substr(0, colon);
  const auto port = ParseDigits<uint16_t>(address.substr(colon + 1));
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (colon == std::string_view::npos || host.empty() || host.contains('/') ||
      (host.contains(':') && !bracketed) || !port) {
    return Fail("\"{}\" is not HOST:PORT, such as 127.0.0.1:8791", address);
  }
  return HostPort{.host = std::string(host), .port = *port};
}

std::string HostPort::ToString() const { return Format("{}:{}", host, port); }

bool HostPort::IsLoopback() const {
  in_addr address{};
  return host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &address) == 1 &&
          ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

bool HostPort::NamesLoopback(const std::string& host) {
  return Parse(host).value_or(HostPort{.host = host}).IsLoopback();
}

Endpoint Endpoint::Read(ConfigSection& section) {
  Endpoint endpoint;
  endpoint.timeout = ReadTimeout(section, endpoint.timeout);
  if (section.Has("tls")) {
    ConfigSection& tls = section.Section("tls");
    endpoint.tls = {.certificate = tls.Path("certFile"),
                    .key = tls.Path("keyFile"),
                    .peer_ca = tls.Path("caFile")};
  }
  constexpr std::string_view kScheme = "grpc://";
  const std::string_view url = section.Raw("url").text();
  const auto address = HostPort::Parse(
      url.starts_with(kScheme) ? url.substr(kScheme.size()) : "");
  if (!address) {
    section.Reject("url", "must be grpc://HOST:PORT");
  } else if (!address->IsLoopback() && !endpoint.tls) {
    section.Reject("url", Format("is not a loopback address, so {} must give "
                                 "certFile, keyFile and caFile for mutual TLS",
                                 section.PlaceOf("tls")));
  }
  endpoint.address = address.value_or(HostPort());
  return endpoint;
}

Duration ReadTimeout(ConfigSection& section, Duration fallback) {
  constexpr Duration kLongest = std::chrono::hours(24);
  return Duration(
      section.Integer("timeoutMs", fallback.count(), 1, kLongest.count()));
}

}  // namespace custody
