#include "services/approvals/requests/webhook.h"

#include <algorithm>
#include <utility>

#include "core/crypto/hash.h"
#include "core/json/write.h"
#include "core/text/plural.h"
#include "core/text/unicode.h"
#include "platform/config/secret.h"

namespace custody {
namespace {

// Only these three have a meaning in Slack's text, where they make links and
// mentions.
std::string EscapeForSlack(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    escaped += c == '&'   ? "&amp;"
               : c == '<' ? "&lt;"
               : c == '>' ? "&gt;"
                          : std::string(1, c);
  }
  return escaped;
}

// In code marks, so that it is neither styled nor linked.
std::string Name(std::string_view name) {
  std::string shown = Printable(name);
  std::ranges::replace(shown, '`', '\'');
  return Format("`{}`", EscapeForSlack(shown));
}

json::Value Message(const Request& request, const std::string& link) {
  const bool repeats =
      !std::ranges::all_of(request.runs, &ApprovalUse::StayedIn);
  const std::string text = Format(
      "Agent {} asks to call {} for {}, and needs {}.{} {}",
      Name(request.agent), Name(request.tool), Name(request.principal),
      Counted(request.required_approvers, "approval"),
      repeats ? " The same call has run before, or may have." : "",
      link.empty() ? Format("Review it with `agent-custody approvals show {}`.",
                            request.id)
                   : "Review it at " + EscapeForSlack(link));
  json::Object message =
      json::Object()
          .Set("text", text)
          .Set("event", "approval.requested")
          .Set("requestId", request.id)
          .Set("agent", request.agent)
          .Set("tool", request.tool)
          .Set("requiredApprovers", request.required_approvers)
          .Set("expiresAt", FormatInstant(request.expires_at));
  if (!link.empty()) message.Set("link", link);
  return message;
}

}  // namespace

Result<std::unique_ptr<Webhook>> Webhook::Open(const WebhookConfig& config) {
  ASSIGN_OR_RETURN(std::string url,
                   config.url
                       ? *config.url
                       : InContext("webhook.urlEnv",
                                   ReadSecret(config.url_variable.value())));
  RETURN_IF_ERROR(InContext("the webhook's address", Url::Parse(url)));
  ASSIGN_OR_RETURN(
      std::string secret,
      InContext("webhook.secretEnv", ReadSecret(config.secret_variable)));
  if (constexpr std::string_view kPrefix = "whsec_";
      secret.starts_with(kPrefix)) {
    secret = FromBase64(secret.substr(kPrefix.size())).value_or("");
    if (secret.empty()) {
      return Fail("webhook.secretEnv: after {} the secret must be base64",
                  kPrefix);
    }
  }
  return std::make_unique<Webhook>(std::move(url), std::move(secret),
                                   config.ca_file);
}

Task<Status> Webhook::Announce(const Request& request, const std::string& link,
                               Instant now) {
  HttpCall call{.method = "POST",
                .url = url_,
                .body = json::Compact(Message(request, link)),
                .timeout = std::chrono::seconds(5),
                .repeatable = true};
  const std::string time = std::to_string(
      std::chrono::floor<std::chrono::seconds>(now).time_since_epoch().count());
  const Hash mac =
      HmacSha256(secret_, Format("{}.{}.{}", request.id, time, *call.body));
  call.headers.Set("content-type", "application/json")
      .Set("webhook-id", request.id)
      .Set("webhook-timestamp", time)
      .Set("webhook-signature", "v1," + ToBase64(mac.view()));
  CO_ASSIGN_OR_RETURN(const HttpResponse response,
                      co_await Exchange(client_, std::move(call)));
  if (response.ok()) co_return Status();
  co_return Fail("HTTP {}", response.status);
}

}  // namespace custody
