#include "services/gateway/upstream/mcp_upstream.h"

#include <absl/log/log.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "core/json/write.h"
#include "core/text/unicode.h"
#include "platform/async/event.h"
#include "services/gateway/mcp/headers.h"
#include "services/gateway/upstream/http_transport.h"
#include "services/gateway/upstream/mcp_connection.h"
#include "services/gateway/upstream/stdio_transport.h"

namespace custody {
namespace {

using std::chrono::seconds;
using std::chrono::steady_clock;

constexpr Duration kFirstBackoff(100);
// A call waits for an attempt that is due within this.
constexpr seconds kWorthWaiting(1);
// A server that lasted this long is not failing over and over.
constexpr seconds kSteady(10);

// A thread of its own does the slow work, a round at a time: reconnect if need
// be, then list the tools.
class McpUpstream final : public Upstream {
 public:
  McpUpstream(EventLoop& loop, UpstreamConfig config)
      : loop_(loop), config_(std::move(config)) {
    if (const auto* remote = std::get_if<HttpRemote>(&config_.server)) {
      client_.emplace(remote->ca_file);
    }
  }

  ~McpUpstream() override {
    keeper_.request_stop();
    giving_up_.cancellation.Cancel();
    if (keeper_.joinable()) keeper_.join();
    if (connection_ != nullptr) connection_->transport().Close();
  }

  Status Start(ToolSink sink) override {
    sink_ = std::move(sink);
    RETURN_IF_ERROR(Connect());
    RETURN_IF_ERROR(List());
    keeper_ = std::jthread([this](const std::stop_token& stop) { Keep(stop); });
    return {};
  }

  bool alive() const override { return Current() != nullptr; }

  Task<Status> AwaitReady() override {
    if (InDoubt()) co_await Refresh(Duration::max());
    if (const auto connection = client_ ? Current() : nullptr) {
      co_await connection->transport().CheckSession();
    }
    for (int tries = 0; !alive(); ++tries) {
      const std::shared_ptr<Event> round =
          tries < 2 ? AttemptDueSoon() : nullptr;
      if (round == nullptr) {
        co_return Fail("upstream {} is down, and is being restarted",
                       json::Quote(config_.name));
      }
      co_await round->Wait(loop_, config_.limits.timeout);
    }
    co_return Status();
  }

  Task<> Refresh(Duration max_age) override {
    if (const auto round = RoundThatRefreshes(max_age)) {
      co_await round->Wait(loop_, seconds(2));
    }
  }

  Task<UpstreamAnswer> CallTool(UpstreamCall call) override {
    const auto start = steady_clock::now();
    auto connection = Current();
    if (connection != nullptr) co_return co_await connection->CallTool(call);
    const UpstreamAnswer answer =
        Undelivered(Delivery::kNotSent, "the upstream went down");
    if (!co_await AwaitReady()) co_return answer;
    call.valid_for -= std::chrono::ceil<Duration>(steady_clock::now() - start);
    connection = Current();
    if (connection == nullptr || call.valid_for <= Duration(0) ||
        (call.control != nullptr && call.control->cancellation.cancelled())) {
      co_return answer;
    }
    co_return co_await connection->CallTool(call);
  }

 private:
  std::shared_ptr<McpConnection> Current() const {
    const std::scoped_lock lock(mutex_);
    return lost_ ? nullptr : connection_;
  }

  bool InDoubt() const {
    const std::scoped_lock lock(mutex_);
    return in_doubt_;
  }

  std::shared_ptr<Event> AttemptDueSoon() const {
    const std::scoped_lock lock(mutex_);
    if (this_round_ != nullptr) return this_round_;
    if (!lost_) return std::make_shared<Event>(/*set=*/true);
    return next_attempt_ <= steady_clock::now() + kWorthWaiting ? next_round_
                                                                : nullptr;
  }

  std::shared_ptr<Event> RoundThatRefreshes(Duration max_age) {
    const std::scoped_lock lock(mutex_);
    if (lost_) return nullptr;
    if (!stale_ && std::chrono::floor<Duration>(steady_clock::now() -
                                                listed_at_) < max_age) {
      return this_round_;
    }
    stale_ = true;
    wake_.notify_one();
    return next_round_;
  }

  // Needs `mutex_`.
  void ScheduleAttempt() {
    const Duration longest = client_ ? kWorthWaiting : seconds(30);
    next_attempt_ = steady_clock::now() + backoff_;
    backoff_ = std::clamp(2 * backoff_, kFirstBackoff, longest);
  }

  // Needs `mutex_`.
  void NoteLost() {
    if (std::exchange(lost_, true)) return;
    if (steady_clock::now() - connected_at_ > kSteady) backoff_ = Duration(0);
    ScheduleAttempt();
    wake_.notify_one();
  }

  // An earlier transport is closed before the next is made, so an event is
  // always about the newest.
  Result<std::shared_ptr<McpTransport>> MakeTransport() {
    TransportEvents events{.on_tools_changed =
                               [this] {
                                 const std::scoped_lock lock(mutex_);
                                 stale_ = true;
                                 wake_.notify_one();
                               },
                           .on_doubt =
                               [this] {
                                 const std::scoped_lock lock(mutex_);
                                 stale_ = in_doubt_ = true;
                                 wake_.notify_one();
                               },
                           .on_end =
                               [this] {
                                 const std::scoped_lock lock(mutex_);
                                 ++ends_;
                                 NoteLost();
                               }};
    {
      const std::scoped_lock lock(mutex_);
      ends_ = 0;
    }
    if (client_) {
      return MakeHttpTransport(loop_, *client_,
                               std::get<HttpRemote>(config_.server),
                               config_.limits, std::move(events));
    }
    return StartStdioTransport(loop_, std::get<CommandLine>(config_.server),
                               config_.limits, std::move(events));
  }

  Status Connect() {
    if (connection_ != nullptr) connection_->transport().Close();
    auto opened = InContext(
        client_ ? Format("{} did not answer as an MCP server",
                         std::get<HttpRemote>(config_.server).url.origin)
                : Format("{} did not start as an MCP server",
                         std::get<CommandLine>(config_.server).program),
        McpConnection::Open(
            loop_,
            {.make_transport = [this] { return MakeTransport(); },
             .pinned_version = config_.protocol_version,
             .probe_first = connection_ == nullptr || connection_->stateless(),
             .control = &giving_up_}));
    const std::scoped_lock lock(mutex_);
    if (!opened) {
      ScheduleAttempt();
      return std::unexpected(opened.error());
    }
    connection_ = *std::move(opened);
    connected_at_ = steady_clock::now();
    lost_ = false;
    if (ends_ > 0) NoteLost();
    return {};
  }

  Status List() {
    {
      const std::scoped_lock lock(mutex_);
      stale_ = false;
      listed_at_ = steady_clock::now();
    }
    auto tools = InContext("cannot list its tools",
                           loop_.Run(connection_->ListTools(&giving_up_)));
    {
      const std::scoped_lock lock(mutex_);
      in_doubt_ = false;
      // Nothing else tells that a server on HTTP has gone.
      if (client_ && FailedWith(tools, ErrorCode::kUnavailable)) NoteLost();
    }
    if (tools && connection_->mirrors_arguments()) DropUncallable(*tools);
    return std::move(tools).and_then(sink_);
  }

  void DropUncallable(std::vector<json::Value>& tools) const {
    std::erase_if(tools, [this](const json::Value& tool) {
      const Status valid = mcp::CheckHeaderAnnotations(tool);
      LOG_IF_FIRST_N(WARNING, !valid, 100) << Printable(Format(
          "upstream {}: tool {} is left out: {}", json::Quote(config_.name),
          json::Quote(tool["name"].text()), valid.error().message));
      return !valid;
    });
  }

  void Keep(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (wake_.wait(lock, stop, [this] { return lost_ || stale_; })) {
      const bool lost = lost_;
      if (lost) {
        wake_.wait_until(lock, stop, next_attempt_, [] { return false; });
      }
      if (stop.stop_requested()) return;
      this_round_ = std::exchange(next_round_, std::make_shared<Event>());
      lock.unlock();
      const Status done =
          (lost ? Connect() : Status()).and_then([this] { return List(); });
      const std::string name = Printable(json::Quote(config_.name));
      LOG_IF(WARNING, lost && done)
          << "upstream " << name << " was lost, and is back";
      LOG_IF_EVERY_N_SEC(ERROR, !done && !stop.stop_requested(), 10)
          << "upstream " << name << ": " << Printable(done.error().message);
      lock.lock();
      std::exchange(this_round_, nullptr)->Set();
    }
  }

  EventLoop& loop_;
  const UpstreamConfig config_;
  ToolSink sink_;
  CallControl giving_up_;

  mutable std::mutex mutex_;
  std::condition_variable_any wake_;
  std::shared_ptr<McpConnection> connection_;  // Only the keeper changes it.
  bool lost_ = true;
  bool stale_ = false;
  bool in_doubt_ = false;  // Until the next listing shows whether it is there.
  int ends_ = 0;
  Duration backoff_{0};
  steady_clock::time_point next_attempt_;
  steady_clock::time_point connected_at_;
  steady_clock::time_point listed_at_;
  std::shared_ptr<Event> this_round_;
  std::shared_ptr<Event> next_round_ = std::make_shared<Event>();

  std::optional<HttpClient> client_;
  std::jthread keeper_;
};

}  // namespace

std::unique_ptr<Upstream> MakeMcpUpstream(EventLoop& loop,
                                          UpstreamConfig config) {
  return std::make_unique<McpUpstream>(loop, std::move(config));
}

}  // namespace custody
