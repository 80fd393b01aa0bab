#ifndef SERVICES_APPROVALS_REQUESTS_LOCAL_INBOX_H_
#define SERVICES_APPROVALS_REQUESTS_LOCAL_INBOX_H_

#include <memory>
#include <optional>
#include <string>

#include "core/crypto/signature_cache.h"
#include "services/approvals/requests/desk.h"
#include "services/approvals/requests/inbox.h"

namespace custody {

// The approvers' side of a desk, which must outlive it. It only ever stores
// signatures that they made.
class LocalInbox final : public Inbox {
 public:
  LocalInbox(Runtime runtime, RequestDesk& desk)
      : loop_(runtime.loop), clock_(runtime.clock), desk_(desk) {}

  Task<Result<json::Value>> List(Query query) override;
  Task<Result<json::Value>> Get(std::string id,
                                std::optional<std::string> reader) override;
  Task<Result<json::Value>> Approve(std::string id,
                                    json::Value envelope) override;
  Task<Result<json::Value>> Deny(std::string id, json::Value envelope) override;

 private:
  // A request under the rule and the keys that are in force now.
  struct Terms {
    const ApprovalRule& rule;
    std::shared_ptr<const Approvers> eligible;
    int required;
  };

  Result<Terms> TermsOf(const Request& request);
  Result<Terms> TermsOfOpen(const std::string& id, const Request& request);
  bool MayRead(const Terms& terms, const std::optional<std::string>& reader);
  static json::Object Summarize(const Request& request, const Terms& terms);
  Status AddSignatures(Request& request, const Terms& terms,
                       const json::Value& envelope);

  EventLoop& loop_;
  const Clock& clock_;
  RequestDesk& desk_;
  SignatureCache signatures_;
};

}  // namespace custody

#endif  // SERVICES_APPROVALS_REQUESTS_LOCAL_INBOX_H_
