#ifndef SERVICES_GATEWAY_UPSTREAM_MCP_CONNECTION_H_
#define SERVICES_GATEWAY_UPSTREAM_MCP_CONNECTION_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "platform/async/event_loop.h"
#include "services/gateway/upstream/transport.h"

namespace custody {

// An MCP server with which a revision of the protocol is agreed. Thread-safe.
class McpConnection {
 public:
  struct Options {
    // Is called again if the server dies of being asked for its revisions.
    std::function<Result<std::shared_ptr<McpTransport>>()> make_transport;
    std::optional<std::string> pinned_version;
    // False for a server that is known to want the handshake.
    bool probe_first = true;
    CallControl* control = nullptr;  // For giving up.
  };

  // Blocks, so it is not for the loop's own threads.
  static Result<std::shared_ptr<McpConnection>> Open(EventLoop& loop,
                                                     const Options& options);

  explicit McpConnection(std::shared_ptr<McpTransport> transport)
      : transport_(std::move(transport)) {}

  bool stateless() const { return stateless_; }
  // Whether a call repeats in headers the arguments that its tool marks.
  bool mirrors_arguments() const {
    return stateless_ && transport_->uses_http();
  }
  McpTransport& transport() { return *transport_; }

  // Every page of them. Fails with kUnavailable if the server did not answer.
  Task<Result<std::vector<json::Value>>> ListTools(
      CallControl* control = nullptr);

  Task<UpstreamAnswer> CallTool(const UpstreamCall& call);

 private:
  Task<UpstreamAnswer> Discover(CallControl* control);
  Task<UpstreamAnswer> Probe(EventLoop& loop, CallControl* control);
  Task<UpstreamAnswer> Initialize(std::string_view version,
                                  CallControl* control);
  void ListenForChanges();
  RpcCall Prepare(std::string_view method, json::Object params,
                  json::Object meta = {}, json::Object capabilities = {}) const;

  const std::shared_ptr<McpTransport> transport_;
  bool stateless_ = false;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_UPSTREAM_MCP_CONNECTION_H_
