#include "services/approvals/requests/http_inbox.h"

#include <algorithm>
#include <utility>

#include "core/crypto/signature_cache.h"
#include "core/dsse/payload.h"
#include "core/json/parse.h"
#include "services/approvals/requests/page.h"

namespace custody {
namespace {

constexpr std::string_view kLoginType =
    "application/vnd.agent-custody.inbox-login+json";
constexpr std::chrono::minutes kLoginWindow(5);
constexpr std::string_view kRequestsPath = "/api/requests";
constexpr size_t kMaxBodyBytes = size_t{1} << 20;
constexpr std::string_view kContentSecurityPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'";

HttpResponse Refusal(int status, std::string_view why) {
  return HttpResponse::Json(status, json::Object().Set("error", why));
}

int StatusFor(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalid:
      return 400;
    case ErrorCode::kUnauthenticated:
    case ErrorCode::kPermissionDenied:
      return 403;
    case ErrorCode::kNotFound:
      return 404;
    case ErrorCode::kAlreadyExists:
    case ErrorCode::kFailedPrecondition:
      return 409;
    default:
      return 503;
  }
}

class Routes {
 public:
  Routes(const Clock& clock, RequestDesk& desk, Inbox& inbox, bool on_loopback)
      : clock_(clock), desk_(desk), inbox_(inbox), on_loopback_(on_loopback) {}

  HttpService::Routing Route(const HttpRequest& request) {
    if (!request.path.starts_with(kRequestsPath)) {
      return std::unexpected(StaticFile(request));
    }
    const std::string origin(request.headers.Find("origin").value_or(""));
    const bool apart = !origin.empty() && desk_.settings().inbox_url &&
                       origin == desk_.settings().inbox_url->origin;
    if (!origin.empty() && !apart && !IsOurs(origin, request)) {
      return std::unexpected(Refusal(
          403, "this page is not the inboxUrl of the service's config"));
    }
    const std::string allowed = apart ? origin : "";
    if (request.method == "OPTIONS") {
      HttpResponse preflight{.status = 204};
      preflight.headers
          .Set("access-control-allow-headers", "authorization, content-type")
          .Set("access-control-max-age", "600");
      return std::unexpected(Shared(std::move(preflight), allowed));
    }
    Result<std::string> reader = LogIn(request);
    if (!reader) {
      return std::unexpected(Shared(Failure(reader.error()), allowed));
    }
    return std::bind_front(&Routes::Serve, this, *std::move(reader), allowed);
  }

 private:
  HttpResponse StaticFile(const HttpRequest& request) const {
    const std::string_view path = request.path;
    const auto file = std::ranges::find(
        page_, path == "/" ? "index.html" : path.substr(1), &PageFile::path);
    if (request.method != "GET" || file == page_.end()) {
      return Refusal(404, "not found");
    }
    HttpResponse response{.body = file->content};
    response.headers.Set("content-type", std::string(file->media_type))
        .Set("content-security-policy", std::string(kContentSecurityPolicy))
        .Set("cross-origin-opener-policy", "same-origin")
        .Set("cross-origin-resource-policy", "same-origin")
        .Set("referrer-policy", "same-origin")
        .Set("cache-control", "no-cache");
    return response;
  }

  // Whoever connects chooses Host, so beyond loopback only the config can say.
  bool IsOurs(std::string_view origin, const HttpRequest& request) const {
    const RequestsConfig& settings = desk_.settings();
    const std::optional<Url>& own =
        settings.api_url ? settings.api_url : settings.inbox_url;
    if (own && origin == own->origin) return true;
    const std::string host(request.headers.Find("host").value_or(""));
    return on_loopback_ && HostPort::NamesLoopback(host) &&
           (origin == "http://" + host || origin == "https://" + host);
  }

  // Returns the id of the trusted key that signed the request's token.
  Result<std::string> LogIn(const HttpRequest& request) {
    const auto token =
        BearerToken(request.headers.Find("authorization").value_or(""));
    const auto envelope =
        json::Parse(FromBase64(token.value_or("")).value_or(""))
            .and_then(Envelope::FromJson);
    const auto claim = envelope.and_then([](const Envelope& login) {
      return ParsePayload(login.payload, {"audience", "issuedAt"});
    });
    if (!claim || envelope->payload_type != kLoginType) {
      return Fail(ErrorCode::kPermissionDenied,
                  "sign in with an approver's key");
    }
    if (!IsOurs((*claim)["audience"].text(), request)) {
      return Fail(ErrorCode::kPermissionDenied,
                  "the service does not know this address as its own; set "
                  "requests.inboxUrl");
    }
    const auto issued = ParseInstant((*claim)["issuedAt"].text());
    if (!issued || std::chrono::abs(clock_.Now() - *issued) > kLoginWindow) {
      return Fail(
          ErrorCode::kPermissionDenied,
          "this device's clock is more than five minutes from the service's");
    }
    if (auto signer =
            FirstSigner(*envelope, desk_.roster().Everyone(), &signatures_)) {
      return signer;
    }
    return Fail(ErrorCode::kUnauthenticated,
                "this key is not among the trusted approvers");
  }

  HttpResponse Failure(const Error& error) const {
    json::Object body = json::Object()
                            .Set("error", error.message)
                            .Set("now", FormatInstant(clock_.Now()));
    if (error.code == ErrorCode::kUnauthenticated) {
      body.Set("code", "untrusted");
    }
    return HttpResponse::Json(StatusFor(error.code), std::move(body));
  }

  static HttpResponse Shared(HttpResponse response, const std::string& origin) {
    if (!origin.empty()) {
      response.headers.Set("access-control-allow-origin", origin)
          .Set("vary", "origin");
    }
    return response;
  }

  Task<> Serve(std::string reader, std::string origin, HttpRequest request,
               std::shared_ptr<HttpReply> reply) {
    const Result<json::Value> answer =
        co_await Answer(std::move(reader), request);
    reply->Send(Shared(
        answer ? HttpResponse::Json(200, *answer) : Failure(answer.error()),
        origin));
  }

  Task<Result<json::Value>> Answer(std::string reader,
                                   const HttpRequest& request) {
    const std::string rest = request.path.substr(kRequestsPath.size());
    if (rest.empty() && request.method == "GET") {
      Inbox::Query query{
          .include_settled = true,
          .after_version = std::string(request.Parameter("after").value_or("")),
          .reader = std::move(reader)};
      co_return co_await inbox_.List(std::move(query));
    }
    if (!rest.starts_with('/')) {
      co_return Fail(ErrorCode::kNotFound, "not found");
    }
    const std::string id = rest.substr(1, rest.find('/', 1) - 1);
    const std::string action = rest.substr(1 + id.size());
    Result<json::Value> view = co_await inbox_.Get(id, std::move(reader));
    if (!view || (action.empty() && request.method == "GET")) co_return view;
    if (request.method != "POST" ||
        (action != "/approve" && action != "/deny")) {
      co_return Fail(ErrorCode::kNotFound, "not found");
    }
    CO_ASSIGN_OR_RETURN(json::Value body, json::Parse(request.body));
    if (action == "/deny") {
      co_return co_await inbox_.Deny(id, body.Take("envelope"));
    }
    co_return co_await inbox_.Approve(id, body.Take("envelope"));
  }

  const Clock& clock_;
  RequestDesk& desk_;
  Inbox& inbox_;
  const bool on_loopback_;
  const std::vector<PageFile> page_ = InboxPage("");
  SignatureCache signatures_;
};

}  // namespace

Result<std::unique_ptr<HttpServer>> ServeInboxOverHttp(
    Runtime runtime, const HttpListenFlags& flags, RequestDesk& desk,
    Inbox& inbox) {
  ASSIGN_OR_RETURN(const HostPort address, flags.Address());
  if (!address.IsLoopback() && !desk.settings().inbox_url) {
    return Fail(
        "beyond loopback, the config's requests.inboxUrl must say where people "
        "open the inbox");
  }
  ASSIGN_OR_RETURN(
      auto server,
      HttpServer::Start(
          runtime, flags,
          {.route = std::bind_front(
               &Routes::Route,
               std::make_shared<Routes>(runtime.clock, desk, inbox,
                                        address.IsLoopback())),
           .refusal = Refusal,
           .max_body_bytes = kMaxBodyBytes,
           .body_too_large = Format("the body is over the limit of {}",
                                    SizeText(kMaxBodyBytes))}));
  WriteStderr(
      Format("agent-custody approvals: {}/ is the inbox\n", server->origin()));
  return server;
}

}  // namespace custody
