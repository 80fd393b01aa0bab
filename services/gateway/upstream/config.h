#ifndef SERVICES_GATEWAY_UPSTREAM_CONFIG_H_
#define SERVICES_GATEWAY_UPSTREAM_CONFIG_H_

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "platform/async/event_loop.h"
#include "platform/config/config_file.h"
#include "platform/http/remote.h"
#include "platform/process/child_process.h"
#include "services/gateway/upstream/rest_request.h"
#include "services/gateway/upstream/upstream.h"

namespace custody {

struct RestApi {
  HttpRemote remote;
  std::vector<RestTool> tools;
};

// `upstream`, or one of the `upstreams`, in gateway.json.
struct UpstreamConfig {
  std::string name;
  // An MCP server to start, one to connect to, or an API.
  std::variant<CommandLine, HttpRemote, RestApi> server;
  UpstreamLimits limits;
  std::optional<std::string> protocol_version;

  static UpstreamConfig Read(std::string name, ConfigSection& section);

  // Says which provider this is, and holds nothing that may be tuned.
  json::Value Address() const;

  // Null unless this is an API with such a tool.
  const RestTool* FindRestTool(std::string_view tool) const;
};

// It does nothing until it is started.
std::unique_ptr<Upstream> MakeUpstream(EventLoop& loop,
                                       const UpstreamConfig& config);

}  // namespace custody

#endif  // SERVICES_GATEWAY_UPSTREAM_CONFIG_H_
