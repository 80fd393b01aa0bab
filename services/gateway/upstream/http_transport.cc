#include "services/gateway/upstream/http_transport.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "core/crypto/encoding.h"
#include "core/json/parse.h"
#include "services/gateway/mcp/event_stream.h"
#include "services/gateway/mcp/headers.h"
#include "services/gateway/mcp/protocol.h"

namespace custody {
namespace {

using std::chrono::steady_clock;

constexpr std::string_view kEventStream = "text/event-stream";

// One HTTP request that may bring the answer to a call. Until it resumes the
// caller, it belongs to the client's thread.
struct Attempt {
  int64_t id = 0;
  CallControl* control = nullptr;
  bool in_session = false;
  bool session_in_doubt = false;
  mcp::EventStream events;
  // Stays empty if the server ends the stream properly before answering.
  std::optional<UpstreamAnswer> answer;
  Callback resume;

  void Finish(std::optional<UpstreamAnswer> outcome) {
    if (!resume) return;
    answer = std::move(outcome);
    control = nullptr;
    std::exchange(resume, nullptr)();
  }
};

// The specification says 404, and many servers say 400.
bool MayMeanSessionLost(const HttpResponse& response) {
  return response.status == 404 ||
         (response.status == 400 &&
          AsciiLower(response.body).contains("session"));
}

UpstreamAnswer ReadWholeAnswer(const HttpResponse& response) {
  auto reading = json::ParseLeniently(response.body, json::kMaxMessageDepth);
  if (response.status >= 500) {
    return Undelivered(Delivery::kUnknown, Format("HTTP {}", response.status));
  }
  if (reading && (response.ok() || reading->value["error"].Has("code"))) {
    return ResultOf(std::move(reading->value));
  }
  if (response.ok()) return Unreadable(reading.error().message);
  return Undelivered(Delivery::kAnswered, Format("HTTP {}", response.status));
}

class HttpTransport final : public McpTransport,
                            public std::enable_shared_from_this<HttpTransport> {
 public:
  HttpTransport(EventLoop& loop, HttpClient& client, HttpRemote remote,
                const UpstreamLimits& limits, TransportEvents events)
      : loop_(loop),
        client_(client),
        remote_(std::move(remote)),
        limits_(limits),
        events_(std::move(events)) {}

  bool uses_http() const override { return true; }
  bool ended() const override { return ended_; }

  void SetVersion(std::string_view version) override {
    const std::scoped_lock lock(mutex_);
    version_ = version;
  }

  Task<UpstreamAnswer> Request(RpcCall call) override {
    const auto deadline = steady_clock::now() + limits_.timeout;
    const int64_t id = ++last_id_;
    CallControl* control = call.control;
    const bool is_call = call.method == "tools/call";
    HttpCall http = Prepare("POST", call.headers);
    http.send_within = call.valid_for;
    http.repeatable = !is_call;
    http.body = std::move(call).ToMessage(id);

    auto attempt = co_await Try(std::move(http), id, control, is_call);
    if (attempt->session_in_doubt && co_await ConfirmSessionLost(control)) {
      End();
      // It may have ended the session after it took the call.
      co_return Undelivered(Delivery::kUnknown,
                            "the upstream has forgotten the session");
    }
    if (attempt->answer && *attempt->answer) answered_at_ = steady_clock::now();

    // A server may end the stream and leave us to fetch the rest of it.
    std::string last_id;
    Duration pause(50);
    while (!attempt->answer) {
      if (!attempt->events.last_id().empty()) {
        last_id = attempt->events.last_id();
      }
      if (const auto asked = attempt->events.retry()) {
        pause = Duration(std::max(*asked, 50U));
      }
      if (IsStateless() || last_id.empty() || !IsHeaderValue(last_id)) break;
      co_await loop_.Sleep(std::min(
          pause, std::chrono::ceil<Duration>(deadline - steady_clock::now())));
      HttpCall rest =
          Prepare("GET", HttpHeaders().Set("Last-Event-ID", last_id));
      rest.timeout =
          std::chrono::ceil<Duration>(deadline - steady_clock::now());
      if (rest.timeout <= Duration(0)) break;
      attempt = co_await Try(std::move(rest), id, control, is_call);
      if (attempt->answer && !*attempt->answer &&
          attempt->answer->error().rpc_error.is_null()) {
        attempt->answer->error().delivery = Delivery::kUnknown;
      }
    }
    UpstreamAnswer answer =
        std::move(attempt->answer)
            .value_or(Undelivered(Delivery::kUnknown,
                                  "the stream ended without an answer"));
    if (answer || answer.error().delivery == Delivery::kAnswered || !is_call) {
      co_return answer;
    }
    if (control != nullptr && control->cancellation.cancelled()) {
      answer.error().message = kCancelled;
    } else if (steady_clock::now() + Duration(5) < deadline) {
      Report(events_.on_doubt);
    } else if (control != nullptr && !IsStateless()) {
      PostAndForget(CancelMessage(id));
    }
    co_return answer;
  }

  Task<> CheckSession() override {
    constexpr Duration kQuietSpell(100);
    if (steady_clock::now() - answered_at_.load() < kQuietSpell ||
        !Prepare("POST").headers.Find(mcp::kSessionHeader)) {
      co_return;
    }
    if (co_await ConfirmSessionLost(nullptr)) End();
  }

  Task<> Notify(std::string message) override {
    HttpCall http = Prepare("POST");
    http.body = std::move(message);
    http.repeatable = true;
    std::ignore = co_await Exchange(client_, std::move(http));
  }

  void Listen(std::optional<RpcCall> subscription) override {
    HttpCall http =
        subscription ? Prepare("POST", subscription->headers) : Prepare("GET");
    if (subscription) {
      http.body = std::move(*subscription).ToMessage(kSubscriptionId);
    }
    http.timeout = Duration(0);
    http.repeatable = true;
    KeepListening(http, /*again=*/false);
  }

  void Close() override {
    std::unique_lock lock(mutex_);
    closed_ = true;
    client_.Abort(listening_);
    if (session_.empty() || ended_) return;
    lock.unlock();
    HttpCall goodbye = Prepare("DELETE");
    goodbye.timeout = std::chrono::seconds(1);
    std::ignore = client_.Fetch(std::move(goodbye));
  }

 private:
  HttpCall Prepare(std::string method, const HttpHeaders& extra = {}) const {
    HttpCall http{.method = std::move(method),
                  .url = remote_.url.ToString(),
                  .headers = remote_.headers,
                  .timeout = limits_.timeout,
                  .max_response_bytes = limits_.max_response_bytes};
    http.headers.Set("accept", "application/json, text/event-stream");
    if (http.method == "POST") {
      http.headers.Set("content-type", "application/json");
    }
    for (const auto& [name, value] : extra.fields()) {
      http.headers.Set(name, value);
    }
    const std::scoped_lock lock(mutex_);
    if (!version_.empty()) http.headers.Set(mcp::kVersionHeader, version_);
    if (!session_.empty()) http.headers.Set(mcp::kSessionHeader, session_);
    return http;
  }

  bool IsStateless() const {
    const std::scoped_lock lock(mutex_);
    return version_ == mcp::kStatelessVersion;
  }

  void PostAndForget(std::string message) {
    HttpCall http = Prepare("POST");
    http.body = std::move(message);
    http.repeatable = true;
    client_.Start(std::move(http), [](const Result<HttpResponse>&) {});
  }

  // Ends as soon as the answer is there, and leaves the stream to finish by
  // itself so that its connection is kept.
  Task<std::shared_ptr<Attempt>> Try(HttpCall http, int64_t id,
                                     CallControl* control, bool is_call) {
    const auto attempt = std::make_shared<Attempt>(
        id, control, http.headers.Find(mcp::kSessionHeader).has_value());
    Cancellation* cancellation =
        control != nullptr ? &control->cancellation : nullptr;
    co_await Suspend([&](Callback resume) {
      attempt->resume = std::move(resume);
      Cancellation::Guard(cancellation, [&, self = shared_from_this(), id,
                                         is_call] {
        return [self, id, is_call, number = Start(std::move(http), attempt)] {
          // Without a session, closing the stream is the way to cancel.
          if (is_call && !self->IsStateless()) {
            self->PostAndForget(CancelMessage(id));
          }
          self->client_.Abort(number);
        };
      });
    });
    if (cancellation != nullptr) cancellation->Release();
    co_return attempt;
  }

  uint64_t Start(HttpCall http, const std::shared_ptr<Attempt>& attempt) {
    const auto self = shared_from_this();
    http.on_data = [self, attempt](HttpResponse& response) {
      return self->OnData(*attempt, response);
    };
    return client_.Start(std::move(http),
                         [self, attempt](const Result<HttpResponse>& response) {
                           self->OnDone(*attempt, response);
                         });
  }

  bool OnData(Attempt& attempt, HttpResponse& response) {
    NoteSession(response);
    if (!response.ok() || response.headers.MediaType() != kEventStream) {
      return true;
    }
    attempt.events.Feed(
        std::exchange(response.body, {}),
        [&](std::string_view data) { OnMessage(attempt, data); });
    if (attempt.events.pending_bytes() <= limits_.max_response_bytes) {
      return true;
    }
    attempt.Finish(Unreadable(OverLimit(limits_.max_response_bytes)));
    return false;
  }

  void OnMessage(Attempt& attempt, std::string_view text) {
    auto reading = text.size() > limits_.max_response_bytes
                       ? Fail("{}", OverLimit(limits_.max_response_bytes))
                       : json::ParseLeniently(text, json::kMaxMessageDepth);
    if (!reading) {
      mcp::IdScanner scanner;
      scanner.Feed(text);
      if (!scanner.has_method() && scanner.id().safe_integer() == attempt.id) {
        attempt.Finish(Unreadable(reading.error().message));
      }
      return;
    }
    json::Value& message = reading->value;
    const std::string_view method = message["method"].text();
    if (!message.Has("method")) {
      if (message["id"].safe_integer() == attempt.id) {
        attempt.Finish(ResultOf(std::move(message)));
      }
    } else if (message.Has("id")) {
      if (auto reply = replies_.To(message)) PostAndForget(*std::move(reply));
    } else if (method == mcp::kToolsChangedMethod) {
      Report(events_.on_tools_changed);
    } else if (method == mcp::kProgressMethod && attempt.control != nullptr &&
               attempt.control->on_progress &&
               message["params"]["progressToken"].safe_integer() ==
                   attempt.id) {
      attempt.control->on_progress(message["params"].members());
    }
  }

  void OnDone(Attempt& attempt, const Result<HttpResponse>& response) {
    if (!attempt.resume) return;
    if (response && response->ok() &&
        response->headers.MediaType() == kEventStream) {
      attempt.Finish(std::nullopt);
      return;
    }
    attempt.session_in_doubt =
        response && attempt.in_session && MayMeanSessionLost(*response);
    attempt.Finish(response ? ReadWholeAnswer(*response)
                            : FromHttpError(response.error(), limits_));
  }

  // A tool that has run can answer with the same status, and then a ping would
  // not.
  Task<bool> ConfirmSessionLost(CallControl* control) {
    const int64_t id = ++last_id_;
    HttpCall ping = Prepare("POST");
    ping.repeatable = true;
    ping.timeout = std::min<Duration>(ping.timeout, std::chrono::seconds(2));
    ping.body = RpcCall{.method = "ping"}.ToMessage(id);
    const auto attempt =
        co_await Try(std::move(ping), id, control, /*is_call=*/false);
    co_return attempt->session_in_doubt;
  }

  // Only the answer to `initialize`, which is sent under no version, has one.
  void NoteSession(const HttpResponse& response) {
    const std::scoped_lock lock(mutex_);
    if (!version_.empty() || !response.ok()) return;
    const std::string_view id =
        response.headers.Find(mcp::kSessionHeader).value_or("");
    if (IsHeaderValue(id)) session_ = id;
  }

  void KeepListening(HttpCall http, bool again) {
    const auto self = shared_from_this();
    auto done = [self, http, again](const Result<HttpResponse>& response) {
      const bool refused =
          response ? !response->ok()
                   : response.error().code == ErrorCode::kFailedPrecondition;
      // A server need not offer the stream, but one that did has gone.
      if (refused && again) self->End();
      if (refused) return;
      self->loop_.After(kPauseBeforeListening,
                        [weak = std::weak_ptr(self), http] {
                          if (const auto alive = weak.lock()) {
                            alive->KeepListening(http, /*again=*/true);
                          }
                        });
    };
    http.on_data =
        [self, attempt = std::make_shared<Attempt>()](HttpResponse& response) {
          return self->OnData(*attempt, response);
        };
    const std::scoped_lock lock(mutex_);
    if (closed_) return;
    listening_ = client_.Start(std::move(http), std::move(done));
    if (again) events_.on_tools_changed();
  }

  void End() {
    ended_ = true;
    Report(events_.on_end);
  }

  void Report(const std::function<void()>& event) {
    const std::scoped_lock lock(mutex_);
    if (!closed_) event();
  }

  EventLoop& loop_;
  HttpClient& client_;
  Replies replies_;
  const HttpRemote remote_;
  const UpstreamLimits limits_;
  const TransportEvents events_;
  std::atomic<int64_t> last_id_ = 0;
  std::atomic<bool> ended_ = false;
  std::atomic<steady_clock::time_point> answered_at_;
  mutable std::mutex mutex_;
  std::string version_;
  std::string session_;
  uint64_t listening_ = 0;
  bool closed_ = false;
};

}  // namespace

std::unexpected<UpstreamError> FromHttpError(const Error& error,
                                             const UpstreamLimits& limits) {
  if (error.code == ErrorCode::kOverloaded) {
    return Unreadable(OverLimit(limits.max_response_bytes));
  }
  return Undelivered(error.code == ErrorCode::kFailedPrecondition
                         ? Delivery::kNotSent
                         : Delivery::kUnknown,
                     error.message);
}

std::shared_ptr<McpTransport> MakeHttpTransport(EventLoop& loop,
                                                HttpClient& client,
                                                HttpRemote remote,
                                                const UpstreamLimits& limits,
                                                TransportEvents events) {
  return std::make_shared<HttpTransport>(loop, client, std::move(remote),
                                         limits, std::move(events));
}

}  // namespace custody
