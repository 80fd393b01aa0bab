#include "services/gateway/serving/http_front.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "services/gateway/mcp/headers.h"
#include "services/gateway/serving/http_guard.h"

namespace custody {
namespace {

std::unexpected<HttpResponse> Refuse(int status, std::string_view why) {
  return std::unexpected(McpRefusal(status, why));
}

std::unexpected<HttpResponse> Refuse(const Error& error) {
  return Refuse(error.code == ErrorCode::kOverloaded ? 429 : 403,
                error.message);
}

// The request itself has paid for the first message.
bool AdmitRestOfBatch(Caller& caller, const json::Value& message) {
  for (size_t i = 1; i < message.items().size(); ++i) {
    if (!caller.rate().Admit()) return false;
  }
  return true;
}

// Without a session, going away is how a client cancels.
std::shared_ptr<CallControl> WatchClient(HttpReply& reply, bool stateless) {
  const auto gone = std::make_shared<std::atomic<bool>>(false);
  auto control = std::make_shared<CallControl>();
  control->client_has_gone = [gone] { return gone->load(); };
  reply.OnAbandon([gone, stateless, watched = std::weak_ptr(control)] {
    *gone = true;
    if (const auto call = watched.lock(); call != nullptr && stateless) {
      call->cancellation.Cancel();
    }
  });
  return control;
}

std::unexpected<HttpResponse> RefuseRate() {
  return Refuse(429,
                "too many requests; slow down, or raise requestsPerSecond");
}

std::unexpected<HttpResponse> RefuseUnparsed(std::string_view body,
                                             const Error& error) {
  mcp::IdScanner scanner;
  scanner.Feed(body);
  return std::unexpected(HttpResponse::JsonText(
      400,
      mcp::ErrorMessage(scanner.id(), mcp::RpcError::kParse, error.message)));
}

Result<std::shared_ptr<Session>> GrantOf(const HttpRequest& request,
                                         Caller& caller) {
  return PresentedGrant(request.headers).and_then([&](const std::string& json) {
    return caller.SessionFor(json);
  });
}

}  // namespace

// The answer to one POST: plain JSON, unless a notification comes before it.
class HttpFront::Post {
 public:
  explicit Post(std::shared_ptr<HttpReply> reply) : reply_(std::move(reply)) {}

  const std::shared_ptr<HttpReply>& reply() const { return reply_; }

  void Notify(const std::string& message) {
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(streaming_, true)) reply_->StartEvents({});
    reply_->SendEvent(message);
  }

  // A request that was cancelled gets a stream with no answer in it.
  void Finish(McpAnswer answer, bool was_request,
              const std::string& session_id) {
    const std::scoped_lock lock(mutex_);
    if (streaming_ || (was_request && answer.message.empty())) {
      if (!streaming_) reply_->StartEvents({});
      if (!answer.message.empty()) reply_->SendEvent(answer.message);
      reply_->EndEvents();
    } else if (answer.message.empty()) {
      reply_->Send({.status = 202});
    } else {
      auto response =
          HttpResponse::JsonText(answer.http_status, std::move(answer.message));
      if (!session_id.empty()) {
        response.headers.Set(mcp::kSessionHeader, session_id);
      }
      reply_->Send(std::move(response));
    }
  }

 private:
  const std::shared_ptr<HttpReply> reply_;
  std::mutex mutex_;
  bool streaming_ = false;
};

HttpFront::HttpFront(Gateway& gateway, Callers& callers, bool loopback_only,
                     Duration idle_limit)
    : gateway_(gateway),
      callers_(callers),
      loopback_only_(loopback_only),
      idle_limit_(idle_limit),
      sessions_(std::make_shared<HttpSessions>(gateway)) {}

Result<std::unique_ptr<HttpFront>> HttpFront::Start(
    Gateway& gateway, Callers& callers, const HttpListenFlags& flags,
    Duration idle_limit) {
  ASSIGN_OR_RETURN(const HostPort address, flags.Address());
  std::unique_ptr<HttpFront> front(new HttpFront(
      gateway, callers,
      address.IsLoopback() && !flags.trust_proxy && !flags.tls_certificate,
      idle_limit));
  const size_t limit = gateway.parts().config.max_request_bytes;
  ASSIGN_OR_RETURN(
      front->server_,
      HttpServer::Start(
          gateway.parts().runtime, flags,
          {.route = std::bind_front(&HttpFront::Route, front.get()),
           .refusal =
               [](int status, std::string_view why) {
                 return McpRefusal(status, why);
               },
           .max_body_bytes = limit,
           .body_too_large = Format("the request is over the limit of {}",
                                    SizeText(limit))}));
  return front;
}

// Streams end first, so that the server still writes their last bytes. The
// requests that it then finishes may have opened more.
HttpFront::~HttpFront() {
  const auto every = [](HttpSession&) { return true; };
  sessions_->CloseIf(every);
  server_.reset();
  sessions_->CloseIf(every);
}

void HttpFront::Maintain() {
  const auto now = std::chrono::steady_clock::now();
  const bool sweep = now - last_sweep_ >=
                     std::min<Duration>(idle_limit_, std::chrono::minutes(1));
  if (sweep) {
    last_sweep_ = now;
    sessions_->CloseIdle(idle_limit_);
  }
  sessions_->CloseIf([&](HttpSession& session) {
    return session.caller().removed() ||
           (sweep &&
            !gateway_.parts().CheckUsable(session.mcp().session().grant()));
  });
}

HttpResponse HttpFront::Health() const {
  const bool ready = gateway_.Ready();
  return HttpResponse::Json(
      ready ? 200 : 503,
      json::Object()
          .Set("ok", ready)
          .Set("sessions", sessions_->size())
          .Set("keyid", gateway_.parts().key.keyid())
          .Set("pendingReceipts", gateway_.pending_receipts()));
}

HttpService::Routing HttpFront::Route(const HttpRequest& request) {
  if (request.path == "/health" && request.method == "GET") {
    return std::unexpected(Health());
  }
  if (request.path != "/mcp") {
    return std::unexpected(
        HttpResponse::Json(404, json::Object().Set("error", "not found")));
  }
  if (auto refusal = RefuseForeignPage(
          request.headers, gateway_.parts().config.http.allowed_origins,
          loopback_only_)) {
    return std::unexpected(*std::move(refusal));
  }
  // Never 401, which MCP clients take for the start of OAuth.
  auto caller = callers_.Identify(request.headers.Find("authorization"),
                                  request.certificate_names);
  if (!caller) return Refuse(caller.error());
  if (!(*caller)->rate().Admit()) return RefuseRate();
  if (auto refusal = RefuseWrongForm(request)) {
    return std::unexpected(*std::move(refusal));
  }
  if (request.method == "POST") {
    return std::bind_front(&HttpFront::ServePost, this, *std::move(caller),
                           ++arrivals_);
  }
  return std::bind_front(&HttpFront::ServeSession, this, *std::move(caller));
}

HttpFront::Step<std::shared_ptr<HttpSession>> HttpFront::SessionNamedBy(
    const HttpRequest& request, const Caller& caller) const {
  const auto version = request.headers.Find(mcp::kVersionHeader);
  const auto id = request.headers.Find(mcp::kSessionHeader);
  if (request.method != "POST" && version == mcp::kStatelessVersion) {
    return Refuse(405, "this revision of MCP has only POST");
  }
  if (!id) {
    return Refuse(400, "Mcp-Session-Id is missing; begin with initialize");
  }
  if (version && !std::ranges::contains(mcp::kSessionVersions, *version)) {
    return Refuse(400, "unsupported MCP-Protocol-Version");
  }
  if (auto session = sessions_->Find(*id, caller)) return session;
  return Refuse(404, "no such session; begin again with initialize");
}

Task<> HttpFront::ServeSession(std::shared_ptr<Caller> caller,
                               HttpRequest request,
                               std::shared_ptr<HttpReply> reply) {
  const auto found = SessionNamedBy(request, *caller);
  if (!found) {
    reply->Send(found.error());
    co_return;
  }
  HttpSession& session = **found;
  json::Reading no_message;
  const Step<void> allowed =
      co_await CheckGrant(session.mcp().session(), true, no_message);
  if (request.method == "DELETE" || !allowed) {
    sessions_->Close(session.id());
    reply->Send(allowed ? HttpResponse() : allowed.error());
    co_return;
  }
  reply->StartEvents({});
  session.mcp().SendChangesTo(
      [reply](const std::string& message) { reply->SendEvent(message); });
  session.Hold(reply);
  reply->OnAbandon([weak = std::weak_ptr(*found), stream = reply.get()] {
    if (const auto alive = weak.lock()) alive->Release(stream);
  });
}

// A call that its grant no longer allows still gets a receipt of the refusal.
Task<HttpFront::Step<void>> HttpFront::CheckGrant(Session& session,
                                                  bool established,
                                                  json::Reading& message) {
  const GatewayParts& parts = gateway_.parts();
  const Instant now = parts.runtime.clock.Now();
  const Status usable = parts.revocations->CheckGrant(session.grant(), now);
  if (usable) co_return Step<void>();
  std::string why =
      established
          ? Format(
                "the grant for this session {}; begin again with a "
                "valid one",
                usable.error().message)
          : parts.CheckUsable(session.grant()).error_or(usable.error()).message;
  json::Value id = message.value["id"];
  if (message.value["method"].text() == "tools/call") {
    // Cancelled, so that it cannot run should the grant have become usable.
    CallControl control;
    control.cancellation.Cancel();
    ToolCall call = ReadToolCall(std::move(message), /*stateless=*/false);
    call.control = &control;
    if (const auto answer = co_await gateway_.Call(session, std::move(call))) {
      why += Format(" (receipt {})", answer->receipt_id);
    }
  }
  co_return std::unexpected(McpRefusal(403, why, std::move(id)));
}

Task<> HttpFront::ServePost(std::shared_ptr<Caller> caller, uint64_t order,
                            HttpRequest request,
                            std::shared_ptr<HttpReply> reply) {
  const auto post = std::make_shared<Post>(reply);
  Step<void> answered = co_await Answer(caller, order, request, post);
  if (!answered) reply->Send(std::move(answered).error());
}

Task<HttpFront::Step<void>> HttpFront::Answer(
    const std::shared_ptr<Caller>& caller, uint64_t order, HttpRequest& request,
    const std::shared_ptr<Post>& post) {
  auto message = json::ParseLeniently(request.body, json::kMaxMessageDepth);
  if (!message) co_return RefuseUnparsed(request.body, message.error());
  std::string().swap(request.body);
  if (!AdmitRestOfBatch(*caller, message->value)) co_return RefuseRate();
  const std::string method(message->value["method"].text());
  const bool is_request = !method.empty() && message->value.Has("id");
  const bool stateless = IsStateless(message->value, &request.headers);
  const bool opens =
      is_request && method == (stateless ? mcp::kListenMethod : "initialize");

  std::shared_ptr<HttpSession> kept;
  Result<std::shared_ptr<Session>> granted;
  if (stateless || opens) {
    granted = GrantOf(request, *caller);
    if (!granted) co_return Refuse(granted.error());
  } else {
    CO_ASSIGN_OR_RETURN(kept, SessionNamedBy(request, *caller));
  }
  const Step<void> allowed =
      co_await CheckGrant(kept != nullptr ? kept->mcp().session() : **granted,
                          kept != nullptr, *message);
  if (!allowed && kept != nullptr) sessions_->Close(kept->id());
  CO_RETURN_IF_ERROR(allowed);
  if (opens) {
    auto opened =
        sessions_->Open(caller, std::make_shared<Session>((*granted)->grant()));
    if (!opened) co_return Refuse(opened.error());
    kept = *std::move(opened);
  }

  McpExchange exchange{
      .order = order,
      .notify = std::bind_front(&Post::Notify, post),
      .unsent_bytes = std::bind_front(&HttpReply::UnsentBytes, post->reply()),
      .headers = &request.headers};
  exchange.control = WatchClient(*post->reply(), stateless);
  std::optional<McpSession> passing;
  if (kept == nullptr) passing.emplace(gateway_, *granted);
  McpSession& mcp = kept != nullptr ? kept->mcp() : *passing;
  McpAnswer answer =
      co_await mcp.Answer(*std::move(message), std::move(exchange));

  if (opens && answer.stays_open) {
    kept->Hold(post->reply());
    post->reply()->OnAbandon(
        [sessions = sessions_, id = kept->id()] { sessions->Close(id); });
    co_return Step<void>();
  }
  const bool began = opens && !stateless && answer.http_status == 200;
  if (opens && !began) sessions_->Close(kept->id());
  post->Finish(std::move(answer), is_request, began ? kept->id() : "");
  co_return Step<void>();
}

}  // namespace custody
