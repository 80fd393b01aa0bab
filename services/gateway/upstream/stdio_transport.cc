#include "services/gateway/upstream/stdio_transport.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <shared_mutex>
#include <utility>

#include "core/json/parse.h"
#include "services/gateway/mcp/protocol.h"
#include "services/gateway/upstream/pending_requests.h"

namespace custody {
namespace {

constexpr const char* kInheritedVariables[] = {
    "HOME",  "LANG", "LC_ALL", "LOGNAME", "NODE_OPTIONS", "PATH",
    "SHELL", "TEMP", "TERM",   "TMP",     "TMPDIR",       "USER"};

constexpr std::string_view kExited = "the upstream has exited";

class StdioTransport final
    : public McpTransport,
      public std::enable_shared_from_this<StdioTransport> {
 public:
  StdioTransport(EventLoop& loop, std::unique_ptr<ChildProcess> child,
                 const UpstreamLimits& limits, TransportEvents events)
      : loop_(loop),
        limits_(limits),
        events_(std::move(events)),
        pending_(std::make_shared<PendingRequests>(loop, limits.timeout)),
        child_(std::move(child)) {
    LineChannel& channel = child_->channel();
    channel.StartReading(
        limits.max_response_bytes,
        {.on_line = [this, &channel](
                        const std::string& line) { OnLine(line, channel); },
         .on_long_line = [this](std::string_view piece,
                                bool last) { OnLongLine(piece, last); },
         .on_end = [this] { OnEnd(); }});
    child_->WatchForExit([this] { OnEnd(); });
  }

  bool uses_http() const override { return false; }
  bool ended() const override { return pending_->closed(); }

  Task<UpstreamAnswer> Request(RpcCall call) override {
    // Whoever was told that it timed out must not see it start afterwards.
    const Duration limit = std::min(call.valid_for, limits_.timeout);
    CallControl* control = call.control;
    const bool cancellable = call.method == "tools/call";
    return pending_->Await(
        control,
        [self = shared_from_this(), limit,
         call = std::move(call)](int64_t id) mutable {
          self->Send(std::move(call).ToMessage(id), limit);
        },
        [this, cancellable](int64_t id) {
          if (cancellable) Send(CancelMessage(id), limits_.timeout);
        });
  }

  Task<> Notify(std::string message) override {
    Send(std::move(message), limits_.timeout);
    co_return;
  }

  void Listen(std::optional<RpcCall> subscription) override {
    if (!subscription) return;
    subscription_ = std::move(*subscription).ToMessage(kSubscriptionId);
    Subscribe();
  }

  void Close() override {
    pending_->Close(kExited);
    std::unique_lock lock(child_mutex_);
    const std::unique_ptr<ChildProcess> child = std::move(child_);
    lock.unlock();
  }

 private:
  void OnEnd() {
    // First, so that whoever hears of the failure finds it dead.
    events_.on_end();
    pending_->Close(kExited);
  }

  void Send(std::string line, Duration limit) {
    const std::shared_lock lock(child_mutex_);
    if (child_ != nullptr) child_->channel().SendWithin(std::move(line), limit);
  }

  void Subscribe() {
    subscribed_ = true;
    Send(subscription_, limits_.timeout);
  }

  // A server may say so twice: by a notification and by its answer.
  void OnSubscriptionEnded() {
    if (!subscribed_.exchange(false)) return;
    loop_.After(kPauseBeforeListening, [weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->SubscribeAgain();
    });
  }

  void SubscribeAgain() {
    Subscribe();
    const std::shared_lock lock(child_mutex_);
    if (child_ != nullptr) events_.on_tools_changed();
  }

  void OnLine(std::string_view line, LineChannel& channel) {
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
    const std::string_view method = message["method"].text();
    if (!message.Has("method")) {
      const auto id = message["id"].safe_integer();
      if (id == kSubscriptionId && message.Has("result")) OnSubscriptionEnded();
      pending_->Resolve(id.value_or(0), ResultOf(std::move(message)));
    } else if (message.Has("id")) {
      if (auto reply = replies_.To(message)) channel.Send(*std::move(reply));
    } else if (method == mcp::kProgressMethod) {
      pending_->ReportProgress(message["params"]);
    } else if (method == mcp::kToolsChangedMethod) {
      events_.on_tools_changed();
    } else if (method == mcp::kCancelledMethod &&
               message["params"]["requestId"].safe_integer() ==
                   kSubscriptionId) {
      OnSubscriptionEnded();
    }
  }

  void OnLongLine(std::string_view piece, bool last) {
    long_line_.Feed(piece);
    if (!last) return;
    FailUnreadable(std::exchange(long_line_, {}),
                   OverLimit(limits_.max_response_bytes));
  }

  // Servers also print banners and logs, which name no request and are ignored.
  void FailUnreadable(const mcp::IdScanner& scanner, std::string_view cause) {
    if (scanner.has_method()) return;
    pending_->Resolve(scanner.id().safe_integer().value_or(0),
                      Unreadable(cause));
  }

  EventLoop& loop_;
  const UpstreamLimits limits_;
  const TransportEvents events_;
  const std::shared_ptr<PendingRequests> pending_;
  Replies replies_;
  std::string subscription_;  // Fixed once `subscribed_` has been set.
  std::atomic<bool> subscribed_ = false;
  mcp::IdScanner long_line_;
  std::shared_mutex child_mutex_;
  // After what its handlers use, so that it stops calling them first.
  std::unique_ptr<ChildProcess> child_;
};

}  // namespace

Result<std::shared_ptr<McpTransport>> StartStdioTransport(
    EventLoop& loop, CommandLine command, const UpstreamLimits& limits,
    TransportEvents events) {
  for (const char* name : kInheritedVariables) {
    if (const char* value = std::getenv(name)) {
      command.environment.emplace(name, value);
    }
  }
  ASSIGN_OR_RETURN(auto child, ChildProcess::Start(loop, command));
  return std::make_shared<StdioTransport>(loop, std::move(child), limits,
                                          std::move(events));
}

}  // namespace custody
