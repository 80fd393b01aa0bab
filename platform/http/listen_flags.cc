#include "platform/http/listen_flags.h"

namespace custody {

std::vector<Flag> HttpListenFlags::AddTo(Command& command) {
  std::vector<Flag> flags = {
      command.Add("--port", "N", port, "The port for HTTP; 0 picks a free one"),
      command.Add("--host", "HOST", host, "The address to listen on")};
  const Flag certificate =
      command.Add("--tls-cert", "PEM", tls_certificate,
                  "Serve HTTPS with this certificate chain");
  const Flag key = command.Add("--tls-key", "PEM", tls_key, "Its private key");
  flags.push_back(certificate.Needs(key));
  key.Needs(certificate);
  command
      .Add("--tls-client-ca", "PEM", tls_client_ca,
           "The CA of the certificate that every caller must then present")
      .Needs(certificate);
  flags.push_back(command.AddSwitch(
      "--trust-proxy", trust_proxy,
      "A proxy in front ends TLS, so allow plain HTTP beyond loopback"));
  return flags;
}

Result<HostPort> HttpListenFlags::Address() const {
  const bool bare_ipv6 = host.contains(':') && !host.starts_with('[');
  ASSIGN_OR_RETURN(
      HostPort address,
      InContext("--host and --port",
                HostPort::Parse(bare_ipv6 ? Format("[{}]:{}", host, port)
                                          : Format("{}:{}", host, port))));
  if (!address.IsLoopback() && !tls_certificate && !trust_proxy) {
    return Fail(
        "{} is not a loopback address, so tokens would cross the network "
        "unencrypted: give --tls-cert and --tls-key, or --trust-proxy if a "
        "proxy in front ends TLS",
        address.host);
  }
  return address;
}

}  // namespace custody
