#include "services/gateway/mcp/stdio_upstream.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <utility>

#include "core/json/parse.h"
#include "core/json/write.h"
#include "services/gateway/mcp/pending_requests.h"
#include "services/gateway/mcp/protocol.h"

namespace custody {
namespace {

constexpr const char* kInheritedVariables[] = {
    "HOME",  "LANG", "LC_ALL", "LOGNAME", "NODE_OPTIONS", "PATH",
    "SHELL", "TEMP", "TERM",   "TMP",     "TMPDIR",       "USER"};

Result<json::Value> ResultOf(json::Value response) {
  if (const json::Value& error = response["error"]; !error.is_null()) {
    return Fail("MCP error {}: {}", json::Compact(error["code"]),
                error["message"].text());
  }
  if (response["result"].object() == nullptr) {
    return Fail("the answer holds no result");
  }
  return response.Take("result");
}

class StdioUpstream final : public Upstream {
 public:
  StdioUpstream(EventLoop& loop, std::unique_ptr<ChildProcess> child,
                Duration timeout)
      : pending_(std::make_shared<PendingRequests>(loop, timeout)),
        child_(std::move(child)),
        channel_(child_->channel()) {
    channel_.StartReading(
        mcp::kMaxMessageBytes,
        {.on_line = [this](const std::string& line) { OnLine(line); },
         .on_long_line = [this](std::string_view piece,
                                bool last) { OnLongLine(piece, last); },
         .on_end = [this] { pending_->Close("the upstream has exited"); }});
  }

  Task<Status> Initialize() {
    json::Value params = json::Object()
                             .Set("protocolVersion", mcp::kProtocolVersions[0])
                             .Set("capabilities", json::Object())
                             .Set("clientInfo", mcp::Implementation());
    CO_ASSIGN_OR_RETURN(const json::Value result,
                        co_await Request("initialize", std::move(params)));
    if (!std::ranges::contains(mcp::kProtocolVersions,
                               result["protocolVersion"].text())) {
      co_return Fail("it speaks MCP version {}, and we speak {}",
                     json::Compact(result["protocolVersion"]),
                     Join(mcp::kProtocolVersions, ", "));
    }
    channel_.Send(R"({"jsonrpc":"2.0","method":"notifications/initialized"})");
    co_return Status();
  }

  Task<Result<std::vector<json::Value>>> ListTools() override {
    constexpr int kMaxPages = 10'000;
    std::vector<json::Value> tools;
    json::Object params;
    for (int pages = 0; pages < kMaxPages; ++pages) {
      CO_ASSIGN_OR_RETURN(const json::Value page,
                          co_await Request("tools/list", params));
      for (const json::Value& tool : page["tools"].items()) {
        if (tool["name"].text().empty()) {
          co_return Fail("it lists a tool with no name");
        }
        tools.push_back(tool);
      }
      if (page["nextCursor"].text().empty()) co_return tools;
      params.Set("cursor", page["nextCursor"]);
    }
    co_return Fail("its list of tools has more than {} pages", kMaxPages);
  }

  Status CheckAlive() const override { return pending_->CheckOpen(); }

  Task<Result<json::Value>> CallTool(json::Value params,
                                     Duration valid_for) override {
    return Request("tools/call", std::move(params), valid_for);
  }

 private:
  Task<Result<json::Value>> Request(std::string_view method, json::Value params,
                                    Duration valid_for = Duration::max()) {
    json::Object request = json::Object()
                               .Set("jsonrpc", "2.0")
                               .Set("id", nullptr)
                               .Set("method", method)
                               .Set("params", std::move(params));
    // Whoever was told that it timed out must not see it start afterwards.
    const Duration limit = std::min(valid_for, pending_->timeout());
    return pending_->Await(
        [this, limit, request = std::move(request)](int64_t id) mutable {
          channel_.SendWithin(json::Compact(std::move(request).Set("id", id)),
                              limit);
        });
  }

  void OnLine(std::string_view line) {
    // The tool has run, so an ambiguous answer is settled on one reading, which
    // is then both recorded and relayed.
    auto reading = json::ParseLeniently(line, json::kMaxMessageDepth);
    if (!reading) {
      mcp::IdScanner scanner;
      scanner.Feed(line);
      FailUnreadable(scanner, reading.error().message);
      return;
    }
    json::Value& message = reading->value;
    if (!message.Has("method")) {
      const auto id = message["id"].safe_integer();
      pending_->Resolve(id.value_or(0), ResultOf(std::move(message)));
    } else if (message.Has("id")) {
      channel_.Send(message["method"].text() == "ping"
                        ? mcp::ResultMessage(message["id"], json::Object())
                        : mcp::ErrorMessage(message["id"],
                                            mcp::RpcError::kMethodNotFound,
                                            "Method not found"));
    }
  }

  void OnLongLine(std::string_view piece, bool last) {
    long_line_.Feed(piece);
    if (!last) return;
    FailUnreadable(
        std::exchange(long_line_, {}),
        Format("it is over the limit of {} MiB", mcp::kMaxMessageBytes >> 20));
  }

  // Servers also print banners and logs, which name no request and are ignored.
  void FailUnreadable(const mcp::IdScanner& scanner, std::string_view cause) {
    if (scanner.has_method()) return;
    pending_->Resolve(
        scanner.id().safe_integer().value_or(0),
        Fail("the upstream answered, but its answer cannot be read: {}",
             cause));
  }

  const std::shared_ptr<PendingRequests> pending_;
  mcp::IdScanner long_line_;
  // After what its handlers use, so that it stops calling them first.
  const std::unique_ptr<ChildProcess> child_;
  LineChannel& channel_;
};

}  // namespace

Result<std::unique_ptr<Upstream>> StartStdioUpstream(
    EventLoop& loop, StdioUpstreamOptions options) {
  for (const char* name : kInheritedVariables) {
    if (const char* value = std::getenv(name)) {
      options.command.environment.emplace(name, value);
    }
  }
  ASSIGN_OR_RETURN(auto child, ChildProcess::Start(loop, options.command));
  auto upstream =
      std::make_unique<StdioUpstream>(loop, std::move(child), options.timeout);
  RETURN_IF_ERROR(InContext(
      Format("{} did not start as an MCP server", options.command.program),
      loop.Run(upstream->Initialize())));
  return upstream;
}

}  // namespace custody
