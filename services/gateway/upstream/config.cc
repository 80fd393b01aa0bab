#include "services/gateway/upstream/config.h"

#include <algorithm>
#include <utility>

#include "platform/config/endpoint.h"
#include "services/gateway/mcp/protocol.h"
#include "services/gateway/upstream/mcp_upstream.h"
#include "services/gateway/upstream/rest_upstream.h"

namespace custody {
namespace {

UpstreamLimits ReadLimits(ConfigSection& section, Duration timeout) {
  return {.timeout = ReadTimeout(section, timeout),
          .max_response_bytes = static_cast<size_t>(
              section.Integer("maxResponseBytes", mcp::kDefaultMessageBytes,
                              1024, mcp::kMaxMessageBytes))};
}

RestTool ReadRestTool(ConfigSection& section) {
  RestTool tool{
      .name = section.String("name"),
      .method =
          section.Choice("method", {"GET", "POST", "PUT", "PATCH", "DELETE"}),
      .path = section.String("path"),
      .body = section.Choice("body", {"json", "form", "none"}),
      .idempotency_header = section.OptionalString("idempotencyHeader")};
  if (section.Has("query")) tool.query = section.OptionalStrings("query");
  if (!IsHeaderName(tool.idempotency_header.value_or("x"))) {
    section.Reject("idempotencyHeader", "is not the name of an HTTP header");
  }
  if (std::ranges::any_of(
          tool.path, [](char c) { return c <= ' ' || c > '~' || c == '#'; })) {
    section.Reject(
        "path",
        "holds a space, a # or a character that must be percent-encoded");
  }
  json::Value schema = json::Object().Set("type", "object");
  if (section.Has("inputSchema")) schema = section.Raw("inputSchema");
  if (schema.object() == nullptr) {
    section.Reject("inputSchema", "must be an object");
  }
  tool.definition =
      json::Object()
          .Set("name", tool.name)
          .Set("description",
               section.OptionalString("description")
                   .value_or(Format("{} {}", tool.method, tool.path)))
          .Set("inputSchema", std::move(schema));
  return tool;
}

RestApi ReadRestApi(ConfigSection& section) {
  RestApi api{.remote = HttpRemote::Read(section, "baseUrl")};
  if (!api.remote.url.query.empty()) {
    section.Reject("baseUrl",
                   "must have no query; put that in each tool's path");
  }
  for (ConfigSection* entry : section.Sections("tools")) {
    api.tools.push_back(ReadRestTool(*entry));
  }
  return api;
}

CommandLine ReadCommand(ConfigSection& section) {
  CommandLine command{.program = section.String("command"),
                      .args = section.OptionalStrings("args"),
                      .directory = section.OptionalPath("cwd")};
  if (section.Has("env")) command.environment = section.StringMap("env");
  return command;
}

}  // namespace

UpstreamConfig UpstreamConfig::Read(std::string name, ConfigSection& section) {
  section.RejectUnsupported("a2a", "an A2A upstream");
  UpstreamConfig config{.name = std::move(name)};
  const bool is_command = section.Has("command");
  if (!is_command && !section.Has("url") && section.Has("rest")) {
    ConfigSection& rest = section.Section("rest");
    config.server = ReadRestApi(rest);
    config.limits = ReadLimits(rest, std::chrono::seconds(30));
    return config;
  }
  if (!is_command && section.Has("url")) {
    config.server = HttpRemote::Read(section, "url");
  } else {
    config.server = ReadCommand(section);
  }
  config.limits = ReadLimits(section, config.limits.timeout);
  if (section.Has("protocolVersion")) {
    std::vector<std::string_view> versions = {mcp::kStatelessVersion};
    versions.append_range(mcp::kSessionVersions);
    config.protocol_version = section.Choice("protocolVersion", versions);
  }
  return config;
}

json::Value UpstreamConfig::Address() const {
  if (const auto* command = std::get_if<CommandLine>(&server)) {
    return json::Object()
        .Set("command", command->program)
        .Set("args", command->args);
  }
  const auto* api = std::get_if<RestApi>(&server);
  return (api != nullptr ? api->remote : std::get<HttpRemote>(server))
      .url.Under("");
}

const RestTool* UpstreamConfig::FindRestTool(std::string_view tool) const {
  const auto* api = std::get_if<RestApi>(&server);
  if (api == nullptr) return nullptr;
  const auto found = std::ranges::find(api->tools, tool, &RestTool::name);
  return found == api->tools.end() ? nullptr : &*found;
}

std::unique_ptr<Upstream> MakeUpstream(EventLoop& loop,
                                       const UpstreamConfig& config) {
  return std::holds_alternative<RestApi>(config.server)
             ? MakeRestUpstream(config)
             : MakeMcpUpstream(loop, config);
}

}  // namespace custody
