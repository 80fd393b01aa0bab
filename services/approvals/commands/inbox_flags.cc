#include "services/approvals/commands/inbox_flags.h"

#include <utility>

#include "services/approvals/requests/grpc_inbox.h"
#include "services/approvals/requests/local_inbox.h"

namespace custody {
namespace {

Result<Endpoint> EndpointOf(const InboxFlags& flags) {
  const std::string& url = flags.url.value();
  Endpoint endpoint{.server_name = flags.tls_server_name};
  if (!endpoint.SetUrl(url.contains("://") ? url : "grpc://" + url)) {
    return Fail(
        "--url takes grpc://HOST:PORT; open an http address in a browser");
  }

  if (flags.tls_certificate) {
    endpoint.tls = {*flags.tls_certificate, flags.tls_key.value(),
                    flags.tls_ca.value()};
  } else if (!endpoint.IsLoopback()) {
    return Fail(
        "--url is not a loopback address, so it needs --tls-cert, --tls-key "
        "and --tls-ca");
  }
  return endpoint;
}

}  // namespace

Result<std::shared_ptr<EmbeddedInbox>> EmbeddedInbox::Open(
    Runtime runtime, ApprovalsConfig config) {
  if (!config.requests) {
    return Fail(
        "{} does not turn requests on; add \"requests\": {{\"dir\": "
        "\"approval-requests\"}} to its approvals",
        config.file);
  }
  auto opened = std::make_shared<EmbeddedInbox>(std::move(config));
  ASSIGN_OR_RETURN(opened->roster,
                   Roster::Open(runtime.files, runtime.clock, opened->config));
  ASSIGN_OR_RETURN(opened->desk,
                   RequestDesk::Open(runtime, opened->config, *opened->roster));
  opened->inbox = std::make_unique<LocalInbox>(runtime, *opened->desk);
  return opened;
}

Result<ApprovalsConfig> LoadEmbeddedApprovals(const std::string& path) {
  ASSIGN_OR_RETURN(auto config, ApprovalsConfig::Load(RealFileSystem(), path));
  if (auto* embedded = std::get_if<ApprovalsConfig>(&config)) {
    return std::move(*embedded);
  }
  return Fail("{} uses an approvals service; give that service's own config",
              path);
}

void InboxFlags::AddTo(Command& command) {
  const Flag config =
      command.Add("--config", "FILE", config_file,
                  "The gateway.json, or the config of custody-approvals");
  const Flag address = command
                           .Add("--url", "grpc://HOST:PORT", url,
                                "Or the address of custody-approvals")
                           .Excludes(config);
  const Flag certificate = command.Add("--tls-cert", "PEM", tls_certificate,
                                       "Your certificate for it");
  const Flag key = command.Add("--tls-key", "PEM", tls_key, "Its private key");
  const Flag ca = command.Add("--tls-ca", "PEM", tls_ca,
                              "The CA of the service's certificate");
  command
      .Add("--tls-server-name", "NAME", tls_server_name,
           "The name in the service's certificate, if not the host of --url")
      .Needs(certificate);
  certificate.Needs(address).Needs(key).Needs(ca);
  key.Needs(certificate);
  ca.Needs(certificate);
}

Result<std::shared_ptr<Inbox>> InboxFlags::Open(Runtime runtime) const {
  std::variant<ApprovalsConfig, Endpoint> place;
  if (url) {
    ASSIGN_OR_RETURN(place, EndpointOf(*this));
  } else if (config_file) {
    ASSIGN_OR_RETURN(place, ApprovalsConfig::Load(runtime.files, *config_file));
  } else {
    return Fail("--config or --url is required");
  }
  if (auto* endpoint = std::get_if<Endpoint>(&place)) {
    // Watching holds a request open for a while.
    endpoint->timeout = std::chrono::seconds(20);
    return ConnectToInbox(runtime.files, *endpoint);
  }
  ASSIGN_OR_RETURN(const auto embedded,
                   EmbeddedInbox::Open(
                       runtime, std::get<ApprovalsConfig>(std::move(place))));
  return std::shared_ptr<Inbox>(embedded, embedded->inbox.get());
}

}  // namespace custody
