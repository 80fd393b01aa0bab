#ifndef SERVICES_GATEWAY_SERVING_MCP_SESSION_H_
#define SERVICES_GATEWAY_SERVING_MCP_SESSION_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <expected>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "core/json/parse.h"
#include "services/gateway/gateway.h"
#include "services/gateway/serving/mcp_request.h"

namespace custody {

// Sends a message to the agent without waiting. Thread-safe.
using McpSink = std::function<void(std::string message)>;

// What the transport knows of one message.
struct McpExchange {
  // Rises with each message as it arrives, before any is parsed.
  uint64_t order = 0;
  // For the notifications that belong to the request.
  McpSink notify;
  // How much still waits for the agent where those go. Thread-safe.
  std::function<size_t()> unsent_bytes;
  const HttpHeaders* headers = nullptr;
  // Lets the transport cancel a call. May be null.
  std::shared_ptr<CallControl> control;
};

struct McpAnswer {
  std::string message;  // Empty if none is due.
  int http_status = 200;
  // The request is a subscription, and `notify` goes on being used.
  bool stays_open = false;
};

// The gateway as an MCP server to one client, whatever carries the messages.
// Each request is answered in its own era. Thread-safe.
class McpSession {
 public:
  McpSession(Gateway& gateway, std::shared_ptr<Session> session)
      : gateway_(gateway), session_(std::move(session)) {}

  Session& session() { return *session_; }

  Task<McpAnswer> Answer(json::Reading message, McpExchange exchange);

  // Where a client that made the handshake hears of changed tools, if anywhere.
  void SendChangesTo(McpSink sink);

  // Ends the subscriptions. No sink is used for them afterwards.
  void Close();

 private:
  using Outcome = std::expected<json::Value, McpError>;
  struct Subscription {
    json::Value id;
    McpSink sink;
    ToolCatalog::Watch watch;
  };
  struct Cancel {
    std::string id;
    uint64_t order;
  };

  Task<McpAnswer> AnswerOne(json::Reading message, McpExchange exchange);
  Task<McpAnswer> AnswerBatch(json::Reading batch, McpExchange exchange);
  Task<Outcome> Dispatch(json::Reading message, bool stateless);
  Task<Outcome> CallTool(json::Reading message, const McpExchange& exchange,
                         bool stateless);
  McpAnswer Subscribe(const json::Value& request, const McpSink& sink);
  void OnCancel(const json::Value& id, uint64_t order);
  std::shared_ptr<void> Track(std::string id, const McpExchange& exchange);

  Gateway& gateway_;
  const std::shared_ptr<Session> session_;
  std::atomic<bool> initialized_ = false;
  std::atomic<bool> takes_batches_ = false;

  std::mutex mutex_;
  // By request id, which a careless client may use twice at once.
  std::multimap<std::string, const McpExchange*> calls_;
  // Messages are parsed in parallel, so a cancel can overtake its call.
  std::deque<Cancel> recent_cancels_;
  std::map<std::string, Subscription> subscriptions_;
  ToolCatalog::Watch changes_;
  bool closed_ = false;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_SERVING_MCP_SESSION_H_
