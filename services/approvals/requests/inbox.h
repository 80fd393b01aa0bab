#ifndef SERVICES_APPROVALS_REQUESTS_INBOX_H_
#define SERVICES_APPROVALS_REQUESTS_INBOX_H_

#include <optional>
#include <string>

#include "core/base/result.h"
#include "core/json/value.h"
#include "platform/async/task.h"

namespace custody {

// Requests as an approver sees them, in the same process or across gRPC. Each
// is a JSON view (docs/formats.md), which whoever signs must not take on trust.
// Thread-safe.
class Inbox {
 public:
  struct Query {
    bool include_settled = false;
    // Wait a while for the list to differ from the one with this version.
    std::string after_version;
    // Show only what this key is trusted for.
    std::optional<std::string> reader;
  };

  virtual ~Inbox() = default;

  // `{version, now, requests}`, newest first and without their arguments.
  virtual Task<Result<json::Value>> List(Query query) = 0;

  // These fail with kNotFound for an unknown id, and the last two with
  // kPermissionDenied for an untrusted signer and kFailedPrecondition if the
  // request has changed. Each returns the request as it then is.
  virtual Task<Result<json::Value>> Get(std::string id,
                                        std::optional<std::string> reader) = 0;
  virtual Task<Result<json::Value>> Approve(std::string id,
                                            json::Value envelope) = 0;
  virtual Task<Result<json::Value>> Deny(std::string id,
                                         json::Value envelope) = 0;
};

}  // namespace custody

#endif  // SERVICES_APPROVALS_REQUESTS_INBOX_H_
