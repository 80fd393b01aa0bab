#include "services/gateway/upstream/mcp_connection.h"

#include <algorithm>
#include <utility>

#include "core/json/write.h"
#include "services/gateway/mcp/headers.h"
#include "services/gateway/mcp/protocol.h"

namespace custody {
namespace {

bool WasRefused(const UpstreamAnswer& answer) {
  return !answer && answer.error().delivery == Delivery::kAnswered;
}

std::unexpected<UpstreamError> SpeaksOnly(const json::Value& versions) {
  return Undelivered(Delivery::kAnswered,
                     Format("it speaks MCP version {}, and we speak {}, {}",
                            json::Compact(versions), mcp::kStatelessVersion,
                            Join(mcp::kSessionVersions, ", ")));
}

bool BeginsWithHandshake(const json::Value& version) {
  return std::ranges::contains(mcp::kSessionVersions, version.text());
}

// Whether a server refused our revision, and listed only ones with no
// handshake.
bool WantsLaterVersion(const UpstreamAnswer& probe) {
  if (probe) return false;
  const json::Value& error = probe.error().rpc_error;
  const json::Value& versions = error["data"]["supported"];
  return error["code"].safe_integer() ==
             std::to_underlying(mcp::RpcError::kUnsupportedVersion) &&
         !versions.items().empty() &&
         std::ranges::none_of(versions.items(), BeginsWithHandshake);
}

}  // namespace

Result<std::shared_ptr<McpConnection>> McpConnection::Open(
    EventLoop& loop, const Options& options) {
  ASSIGN_OR_RETURN(auto transport, options.make_transport());
  auto connection = std::make_shared<McpConnection>(transport);
  const auto& pinned = options.pinned_version;
  UpstreamAnswer greeting;
  bool handshake = pinned != mcp::kStatelessVersion;
  if (!handshake) {
    greeting = loop.Run(connection->Discover(options.control));
  } else if (!pinned && options.probe_first) {
    greeting = loop.Run(connection->Probe(loop, options.control));
    handshake = !greeting && !WantsLaterVersion(greeting);
  }
  if (handshake) {
    const std::string version =
        pinned.value_or(std::string(mcp::kSessionVersions[0]));
    const bool probed = !pinned && options.probe_first;
    if (!probed || !transport->ended()) {
      greeting = loop.Run(connection->Initialize(version, options.control));
    }
    // A server may exit at the probe, and a slow one after we gave up on it.
    if (probed && !greeting && transport->ended()) {
      transport->Close();
      ASSIGN_OR_RETURN(transport, options.make_transport());
      connection = std::make_shared<McpConnection>(transport);
      greeting = loop.Run(connection->Initialize(version, options.control));
    }
    // A server that was slow to start may have answered the probe after all.
    if (!pinned && WasRefused(greeting)) {
      if (auto second = loop.Run(connection->Probe(loop, options.control))) {
        greeting = std::move(second);
      }
    }
  }
  if (WantsLaterVersion(greeting)) {
    greeting = SpeaksOnly(greeting.error().rpc_error["data"]["supported"]);
  }
  if (!greeting) {
    transport->Close();
    return Fail("{}", greeting.error().message);
  }
  if ((*greeting)["capabilities"]["tools"]["listChanged"].boolean() == true) {
    connection->ListenForChanges();
  }
  return connection;
}

void McpConnection::ListenForChanges() {
  std::optional<RpcCall> subscription;
  if (stateless_) {
    subscription = Prepare(
        mcp::kListenMethod,
        json::Object().Set("notifications",
                           json::Object().Set("toolsListChanged", true)));
  }
  transport_->Listen(std::move(subscription));
}

RpcCall McpConnection::Prepare(std::string_view method, json::Object params,
                               json::Object meta,
                               json::Object capabilities) const {
  RpcCall call{.method = method, .params = std::move(params)};
  if (stateless_) {
    meta.Set(mcp::kVersionKey, mcp::kStatelessVersion)
        .Set(mcp::kCapabilitiesKey, std::move(capabilities))
        .Set(mcp::kClientInfoKey, mcp::Implementation());
    call.headers.Set(mcp::kMethodHeader, std::string(method));
  }
  if (!meta.empty()) call.params.Set("_meta", std::move(meta));
  return call;
}

Task<UpstreamAnswer> McpConnection::Discover(CallControl* control) {
  stateless_ = true;
  transport_->SetVersion(mcp::kStatelessVersion);
  RpcCall call = Prepare("server/discover", {});
  call.control = control;
  CO_ASSIGN_OR_RETURN(json::Value result,
                      co_await transport_->Request(std::move(call)));
  if (std::ranges::contains(result["supportedVersions"].items(),
                            mcp::kStatelessVersion, &json::Value::text)) {
    co_return result;
  }
  co_return Undelivered(
      Delivery::kAnswered,
      Format("it does not speak MCP version {}", mcp::kStatelessVersion));
}

// Some servers on stdio ignore a method that they do not know.
Task<UpstreamAnswer> McpConnection::Probe(EventLoop& loop,
                                          CallControl* control) {
  if (transport_->uses_http()) co_return co_await Discover(control);
  const auto patience = std::make_shared<CallControl>();
  loop.After(std::chrono::seconds(2),
             [patience] { patience->cancellation.Cancel(); });
  co_return co_await Discover(patience.get());
}

Task<UpstreamAnswer> McpConnection::Initialize(std::string_view version,
                                               CallControl* control) {
  stateless_ = false;
  transport_->SetVersion("");
  RpcCall call =
      Prepare("initialize", json::Object()
                                .Set("protocolVersion", version)
                                .Set("capabilities", json::Object())
                                .Set("clientInfo", mcp::Implementation()));
  call.control = control;
  CO_ASSIGN_OR_RETURN(json::Value result,
                      co_await transport_->Request(std::move(call)));
  const json::Value& agreed = result["protocolVersion"];
  if (!BeginsWithHandshake(agreed)) co_return SpeaksOnly(agreed);
  transport_->SetVersion(agreed.text());
  co_await transport_->Notify(
      mcp::NotificationMessage("notifications/initialized", {}));
  co_return result;
}

Task<Result<std::vector<json::Value>>> McpConnection::ListTools(
    CallControl* control) {
  constexpr int kMaxPages = 10'000;
  constexpr size_t kMaxListBytes = mcp::kMaxMessageBytes;
  std::vector<json::Value> tools;
  size_t bytes = 0;
  json::Object params;
  for (int pages = 0; pages < kMaxPages; ++pages) {
    RpcCall call = Prepare("tools/list", params);
    call.control = control;
    const UpstreamAnswer page = co_await transport_->Request(std::move(call));
    if (!page) {
      co_return Fail(
          WasRefused(page) ? ErrorCode::kInvalid : ErrorCode::kUnavailable,
          "{}", page.error().message);
    }
    // Only the stateless revision says that an empty cursor is not the end.
    const std::string* cursor = (*page)["nextCursor"].string();
    const bool is_last = cursor == nullptr || (cursor->empty() && !stateless_);
    // Some servers mean the end by it all the same, and so repeat their page.
    if (const json::Value* sent = params.Find("cursor");
        sent != nullptr && sent->text().empty() && !is_last &&
        cursor->empty()) {
      co_return tools;
    }
    // A lone page is within the limit, as any one message is.
    if (pages > 0 || !is_last) bytes += json::Compact(*page).size();
    if (bytes > kMaxListBytes) {
      co_return Fail("its list of tools is over the limit of {}",
                     SizeText(kMaxListBytes));
    }
    for (const json::Value& tool : (*page)["tools"].items()) {
      if (tool["name"].text().empty()) {
        co_return Fail("it lists a tool with no name");
      }
      tools.push_back(tool);
    }
    if (is_last) co_return tools;
    params.Set("cursor", *cursor);
  }
  co_return Fail("its list of tools has more than {} pages", kMaxPages);
}

Task<UpstreamAnswer> McpConnection::CallTool(const UpstreamCall& call) {
  json::Object params = json::Object()
                            .Set("name", call.definition["name"])
                            .Set("arguments", call.args);
  for (const auto& [key, value] : call.continuation) params.Set(key, value);
  RpcCall rpc =
      Prepare("tools/call", std::move(params), call.meta, call.capabilities);
  if (mirrors_arguments()) {
    mcp::AddCallHeaders(call.definition, call.args, rpc.headers);
  }
  rpc.valid_for = call.valid_for;
  rpc.control = call.control;
  return transport_->Request(std::move(rpc));
}

}  // namespace custody
