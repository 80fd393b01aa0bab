#ifndef SERVICES_APPROVALS_REQUESTS_WEBHOOK_H_
#define SERVICES_APPROVALS_REQUESTS_WEBHOOK_H_

#include <memory>
#include <string>

#include "platform/http/remote.h"
#include "services/approvals/config.h"
#include "services/approvals/requests/request.h"

namespace custody {

// Tells people of a request, in a form that Slack's incoming webhooks take and
// signed as Standard Webhooks are. It never sends an argument. Thread-safe.
class Webhook {
 public:
  static Result<std::unique_ptr<Webhook>> Open(const WebhookConfig& config);

  Webhook(std::string url, std::string secret,
          std::optional<std::string> ca_file)
      : url_(std::move(url)),
        secret_(std::move(secret)),
        client_(std::move(ca_file)) {}

  // `link` may be empty.
  Task<Status> Announce(const Request& request, const std::string& link,
                        Instant now);

 private:
  const std::string url_;
  const std::string secret_;
  HttpClient client_;
};

}  // namespace custody

#endif  // SERVICES_APPROVALS_REQUESTS_WEBHOOK_H_
