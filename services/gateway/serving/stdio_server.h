#ifndef SERVICES_GATEWAY_SERVING_STDIO_SERVER_H_
#define SERVICES_GATEWAY_SERVING_STDIO_SERVER_H_

#include <functional>
#include <string>
#include <string_view>

#include "platform/async/admission.h"
#include "platform/async/line_channel.h"
#include "services/gateway/gateway.h"
#include "services/gateway/mcp/protocol.h"
#include "services/gateway/serving/mcp_session.h"
#include "services/gateway/session.h"

namespace custody {

// Serves one session as an MCP server on a pair of descriptors, which it takes
// over. Requests overlap, and each is answered when it is done.
class StdioServer {
 public:
  // `on_end` is called, on the loop, when the client closes its side.
  StdioServer(Gateway& gateway, VerifiedGrant grant, int input_fd,
              int output_fd, std::function<void()> on_end);
  // Answers the requests under way first.
  ~StdioServer();

 private:
  McpSink Sink() { return std::bind_front(&LineChannel::Send, &channel_); }
  void OnLine(std::string line);
  void OnLongLine(std::string_view piece, bool last);
  void Refuse(const mcp::IdScanner& scanner, mcp::RpcError code,
              std::string_view why);
  Task<> Serve(std::string line, uint64_t order, Admission::Ticket ticket);

  Gateway& gateway_;
  McpSession session_;
  uint64_t arrivals_ = 0;
  Admission admission_;
  mcp::IdScanner long_line_;
  LineChannel channel_;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_SERVING_STDIO_SERVER_H_
