#include "services/gateway/upstream/rest_upstream.h"

#include <ranges>
#include <utility>

#include "core/json/write.h"
#include "core/text/utf8.h"
#include "services/gateway/mcp/protocol.h"
#include "services/gateway/upstream/http_transport.h"
#include "services/gateway/upstream/transport.h"

namespace custody {
namespace {

class RestUpstream final : public Upstream {
 public:
  explicit RestUpstream(UpstreamConfig config)
      : config_(std::move(config)),
        api_(std::get<RestApi>(config_.server)),
        client_(api_.remote.ca_file) {}

  Status Start(ToolSink sink) override {
    return sink(std::ranges::to<std::vector>(
        api_.tools | std::views::transform(&RestTool::definition)));
  }

  Status CheckCall(const UpstreamCall& call) const override {
    RETURN_IF_ERROR(Prepare(call));
    return {};
  }

  Task<UpstreamAnswer> CallTool(UpstreamCall call) override {
    Result<HttpCall> http = Prepare(call);
    if (!http) co_return Undelivered(Delivery::kNotSent, http.error().message);
    Cancellation* cancellation =
        call.control != nullptr ? &call.control->cancellation : nullptr;
    const auto response =
        co_await Exchange(client_, *std::move(http), cancellation);
    if (!response) {
      auto failure = FromHttpError(response.error(), config_.limits);
      if (cancellation != nullptr && cancellation->cancelled()) {
        failure.error().message = kCancelled;
      }
      co_return failure;
    }
    if (call.http_status != nullptr) *call.http_status = response->status;
    json::Object result = mcp::TextResult(
        response->body.empty() ? Format(R"({{"status":{}}})", response->status)
                               : ToUtf8(WithoutByteOrderMark(response->body)));
    if (!response->ok()) result.Set("isError", true);
    co_return result;
  }

 private:
  Result<HttpCall> Prepare(const UpstreamCall& call) const {
    const RestTool& tool =
        *config_.FindRestTool(call.definition["name"].text());
    if (tool.idempotency_header && !call.idempotency) {
      return Fail(
          "the tool has an idempotencyHeader, so it needs a rule under "
          "operations");
    }
    ASSIGN_OR_RETURN(RestRequest request, RestRequest::Of(tool, call.args));
    if (call.exact && !request.dropped_arguments.empty()) {
      return Fail("argument {} would not reach the API whole; leave it out",
                  json::Quote(request.dropped_arguments.front()));
    }
    HttpCall http{.method = tool.method,
                  .url = api_.remote.url.Under(request.target),
                  .body = std::move(request.body),
                  .timeout = config_.limits.timeout,
                  .send_within = call.valid_for,
                  .max_response_bytes = config_.limits.max_response_bytes};
    http.headers.Set("accept", "application/json");
    if (http.body) {
      http.headers.Set("content-type", request.content_type);
    } else if (tool.method != "GET" && tool.method != "DELETE") {
      http.headers.Set("content-length", "0");
    }
    for (const auto& [name, value] : api_.remote.headers.fields()) {
      http.headers.Set(name, value);
    }
    if (call.idempotency) {
      http.headers.Set(call.idempotency->header, call.idempotency->key);
    }
    return http;
  }

  const UpstreamConfig config_;
  const RestApi& api_;
  HttpClient client_;
};

}  // namespace

std::unique_ptr<Upstream> MakeRestUpstream(UpstreamConfig config) {
  return std::make_unique<RestUpstream>(std::move(config));
}

}  // namespace custody
