// What an agent is told of the request for its call.

#ifndef SERVICES_GATEWAY_REQUEST_REPLY_H_
#define SERVICES_GATEWAY_REQUEST_REPLY_H_

#include <string>

#include "services/approvals/approvals.h"

namespace custody {

// Written for a model: what has happened, and what to do next.
std::string ExplainRequest(const RequestState& request, int required_approvers);

// For `_meta`.
json::Value RequestMeta(const RequestState& request);

}  // namespace custody

#endif  // SERVICES_GATEWAY_REQUEST_REPLY_H_
