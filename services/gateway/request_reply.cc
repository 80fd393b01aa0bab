#include "services/gateway/request_reply.h"

#include <algorithm>

namespace custody {

std::string ExplainRequest(const RequestState& request,
                           int required_approvers) {
  const std::string& id = request.request_id;
  const std::string so_far =
      request.receipt_id.empty()
          ? "Nothing has run"
          : Format(
                "This attempt was not sent, but the same call was sent "
                "earlier, as receipt {}, and may have run",
                request.receipt_id);
  switch (request.status) {
    case RequestStatus::kDenied:
      return Format(
          "an approver denied request {}. {}. Do not repeat the call or try a "
          "variation of it; tell the user",
          id, so_far);
    case RequestStatus::kRan:
      return Format(
          "this exact call already ran a moment ago, as receipt {}, so it was "
          "not sent again and nobody was asked. Do not repeat it unless the "
          "user wants it done twice",
          request.receipt_id);
    case RequestStatus::kMayHaveRun:
      return Format(
          "this exact call was sent a moment ago, as receipt {}, and may have "
          "run, so it was not sent again and nobody was asked. Find out what "
          "became of it before you repeat it",
          request.receipt_id);
    default:
      // The space keeps the comma out of the link.
      return Format(
          "approval needed: request {} is waiting for an approver ({} of {} "
          "signed). {}. Ask the user to have it reviewed {}, then repeat this "
          "call with exactly the same arguments",
          id, std::min(request.signatures, required_approvers - 1),
          required_approvers, so_far,
          request.link.empty()
              ? Format("with `agent-custody approvals approve {}`", id)
              : Format("at {} ", request.link));
  }
}

json::Value RequestMeta(const RequestState& request) {
  json::Object meta;
  if (!request.request_id.empty()) meta.Set("requestId", request.request_id);
  switch (request.status) {
    case RequestStatus::kDenied:
      return meta.Set("status", "denied");
    case RequestStatus::kRan:
    case RequestStatus::kMayHaveRun:
      return meta.Set("status", "ran").Set("receiptId", request.receipt_id);
    case RequestStatus::kApproved:
      return meta.Set("status", "approved");
    default:
      if (!request.link.empty()) meta.Set("link", request.link);
      return meta.Set("status", "pending");
  }
}

}  // namespace custody
