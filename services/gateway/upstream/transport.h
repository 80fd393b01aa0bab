#ifndef SERVICES_GATEWAY_UPSTREAM_TRANSPORT_H_
#define SERVICES_GATEWAY_UPSTREAM_TRANSPORT_H_

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "platform/async/rate_limit.h"
#include "platform/http/message.h"
#include "services/gateway/upstream/upstream.h"

namespace custody {

struct RpcCall {
  std::string_view method;
  json::Object params;
  HttpHeaders headers;
  Duration valid_for = Duration::max();
  CallControl* control = nullptr;

  // The message. Its id is also its progress token, if progress is wanted.
  std::string ToMessage(int64_t id) &&;
};

// Called from any thread, until the transport is closed. They must not block.
struct TransportEvents {
  std::function<void()> on_tools_changed = [] {};
  // A request broke off, so the server may be gone.
  std::function<void()> on_doubt = [] {};
  // No further request can succeed.
  std::function<void()> on_end = [] {};
};

// Carries JSON-RPC to one MCP server, under ids of its own. Thread-safe.
class McpTransport {
 public:
  virtual ~McpTransport() = default;

  virtual bool uses_http() const = 0;
  virtual bool ended() const = 0;

  // Says which revision of the protocol the requests from now on are of.
  virtual void SetVersion(std::string_view /*version*/) {}

  virtual Task<UpstreamAnswer> Request(RpcCall call) = 0;
  // After a quiet spell, ends the transport if the server has forgotten its
  // session. A call that found that out could not be sent again.
  virtual Task<> CheckSession() { co_return; }
  virtual Task<> Notify(std::string message) = 0;

  // Asks to hear of changes: by the `subscription` request or, without one, as
  // the revisions with sessions do. If the server ends that, it asks again and
  // reports a change, since one may have been missed.
  virtual void Listen(std::optional<RpcCall> subscription) = 0;

  // Ends the process or the session. Blocks.
  virtual void Close() = 0;
};

// What both transports do with the server's messages.

UpstreamAnswer ResultOf(json::Value response);

// Answers the server's own requests, of which the gateway offers only `ping`.
// Thread-safe.
class Replies {
 public:
  // Nothing for a server that asks faster than it could have a reason to.
  std::optional<std::string> To(const json::Value& request);

 private:
  RateLimit rate_{100};
};

std::string CancelMessage(int64_t id);

// No other request has it, and nobody waits for it.
inline constexpr int64_t kSubscriptionId = 0;
inline constexpr Duration kPauseBeforeListening{1000};

inline constexpr std::string_view kCancelled = "the agent cancelled the call";

}  // namespace custody

#endif  // SERVICES_GATEWAY_UPSTREAM_TRANSPORT_H_
