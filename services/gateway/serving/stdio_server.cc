#include "services/gateway/serving/stdio_server.h"

#include <utility>

#include "core/json/parse.h"
#include "services/gateway/serving/mcp_session.h"

namespace custody {
namespace {

mcp::IdScanner Scan(std::string_view line) {
  mcp::IdScanner scanner;
  scanner.Feed(line);
  return scanner;
}

}  // namespace

StdioServer::StdioServer(Gateway& gateway, VerifiedGrant grant, int input_fd,
                         int output_fd, std::function<void()> on_end)
    : gateway_(gateway),
      session_(gateway, std::make_shared<Session>(std::move(grant))),
      channel_(gateway.parts().runtime.loop, input_fd, output_fd) {
  session_.SendChangesTo(Sink());
  channel_.StartReading(
      gateway.parts().config.max_request_bytes,
      {.on_line = [this](std::string line) { OnLine(std::move(line)); },
       .on_long_line = [this](std::string_view piece,
                              bool last) { OnLongLine(piece, last); },
       .on_end = std::move(on_end),
       .waits_for_peer = true});
}

StdioServer::~StdioServer() {
  admission_.Drain();
  session_.Close();
  channel_.Flush(std::chrono::seconds(5));
}

void StdioServer::OnLine(std::string line) {
  if (line.find_first_not_of(" \t\r") == std::string::npos) return;
  if (auto ticket = admission_.Enter(line.size())) {
    gateway_.parts().runtime.loop.Spawn(
        Serve(std::move(line), ++arrivals_, *std::move(ticket)));
  } else if (const mcp::IdScanner scanner = Scan(line);
             !scanner.id().is_null()) {
    Refuse(scanner, mcp::RpcError::kInternal, ticket.error().message);
  }
}

void StdioServer::OnLongLine(std::string_view piece, bool last) {
  long_line_.Feed(piece);
  if (!last) return;
  Refuse(std::exchange(long_line_, {}), mcp::RpcError::kInvalidRequest,
         Format("the request is over the limit of {}",
                SizeText(gateway_.parts().config.max_request_bytes)));
}

void StdioServer::Refuse(const mcp::IdScanner& scanner, mcp::RpcError code,
                         std::string_view why) {
  channel_.Send(mcp::ErrorMessage(scanner.id(), code, why));
}

Task<> StdioServer::Serve(std::string line, uint64_t order,
                          Admission::Ticket /*ticket*/) {
  auto message = json::ParseLeniently(line, json::kMaxMessageDepth);
  if (!message) {
    Refuse(Scan(line), mcp::RpcError::kParse, message.error().message);
    co_return;
  }
  std::string().swap(line);
  McpExchange exchange{
      .order = order,
      .notify = Sink(),
      .unsent_bytes = std::bind_front(&LineChannel::UnsentBytes, &channel_)};
  McpAnswer answer =
      co_await session_.Answer(*std::move(message), std::move(exchange));
  if (!answer.message.empty()) channel_.Send(std::move(answer.message));
}

}  // namespace custody
