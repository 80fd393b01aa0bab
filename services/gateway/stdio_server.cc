#include "services/gateway/stdio_server.h"

#include <utility>

#include "core/json/parse.h"
#include "services/gateway/mcp_methods.h"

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
      session_(std::move(grant)),
      channel_(gateway.parts().runtime.loop, input_fd, output_fd) {
  channel_.StartReading(
      mcp::kMaxMessageBytes,
      {.on_line = [this](std::string line) { OnLine(std::move(line)); },
       .on_long_line = [this](std::string_view piece,
                              bool last) { OnLongLine(piece, last); },
       .on_end = std::move(on_end)});
}

StdioServer::~StdioServer() {
  admission_.Drain();
  channel_.Flush(std::chrono::seconds(5));
}

void StdioServer::OnLine(std::string line) {
  if (line.find_first_not_of(" \t\r") == std::string::npos) return;
  if (auto ticket = admission_.Enter(line.size())) {
    gateway_.parts().runtime.loop.Spawn(
        Serve(std::move(line), *std::move(ticket)));
  } else if (const mcp::IdScanner scanner = Scan(line);
             !scanner.id().is_null()) {
    Refuse(scanner, mcp::RpcError::kInternal, ticket.error().message);
  }
}

void StdioServer::OnLongLine(std::string_view piece, bool last) {
  long_line_.Feed(piece);
  if (!last) return;
  Refuse(std::exchange(long_line_, {}), mcp::RpcError::kInvalidRequest,
         Format("the request is over the limit of {} MiB",
                mcp::kMaxMessageBytes >> 20));
}

void StdioServer::Refuse(const mcp::IdScanner& scanner, mcp::RpcError code,
                         std::string_view why) {
  channel_.Send(mcp::ErrorMessage(scanner.id(), code, why));
}

Task<> StdioServer::Serve(std::string line, Admission::Ticket /*ticket*/) {
  auto message = json::ParseLeniently(line, json::kMaxMessageDepth);
  if (!message) {
    Refuse(Scan(line), mcp::RpcError::kParse, message.error().message);
    co_return;
  }
  std::string().swap(line);
  if (auto answer =
          co_await AnswerMcpMessage(gateway_, session_, *std::move(message))) {
    channel_.Send(*std::move(answer));
  }
}

}  // namespace custody
