// The steps of a call that build the upstream's request, send it, and read the
// answer.

#include <algorithm>
#include <utility>

#include "services/gateway/mcp/protocol.h"
#include "services/gateway/pipeline.h"

namespace custody {

json::Object CallPipeline::UpstreamMeta() const {
  return json::Object()
      .Set(mcp::kReceiptKey, decision_.receipt_id)
      .Set(mcp::kAgentKey, grant_.agent)
      .Set(mcp::kPrincipalKey, grant_.principal);
}

// The part that decides whether the upstream can be sent it at all.
UpstreamCall CallPipeline::CallToSend() const {
  UpstreamCall call{.definition = tool_->definition,
                    .args = decision_.args,
                    .exact = has_rule_ || payment_};
  if (payment_) call.idempotency = payment_->idempotency();
  return call;
}

UpstreamCall CallPipeline::CallForUpstream() const {
  UpstreamCall call = CallToSend();
  call.meta = UpstreamMeta().Set(mcp::kObservedKey, FactValues());
  // Breaking off a payment would only leave its outcome unknown.
  if (payment_) {
    call.meta.Set(mcp::kOperationKey, payment_->MetaForUpstream());
  } else {
    call.control = call_.control;
  }
  if (!MayContinue()) return call;
  call.capabilities = InputCapabilities(call_.capabilities);
  if (!call_.input_responses.is_null()) {
    call.continuation.Set("inputResponses", call_.input_responses);
  }
  if (!upstream_state_.is_null()) {
    call.continuation.Set("requestState", upstream_state_);
  }
  return call;
}

Task<Execution> CallPipeline::Forward(UpstreamCall call) {
  recorder_.journal().ExpectBundle();
  // The first instant at which something that the call rests on no longer
  // holds.
  const Instant end =
      std::min({grant_.expires_at + Duration(1),
                approved_ ? approved_->expires_at : Instant::max(),
                payment_ ? payment_->send_by() : Instant::max()});
  call.valid_for = std::min(end - latest_, recorder_.journal().lease());
  const bool matters = approved_ || payment_;
  UpstreamAnswer result = co_await tool_->upstream.CallTool(std::move(call));
  // People and budgets act on "may have run", so it is not said without cause.
  if (!result && matters && result.error().delivery == Delivery::kNotSent) {
    co_return Execution{.status = ExecutionStatus::kWithheld,
                        .reason = result.error().message};
  }
  if (!result) co_return Broken(result.error());
  if (IsHandleOrUnknown(*result)) {
    co_return Broken({.message = "the upstream answered with a task or another "
                                 "handle, which the gateway does not follow"});
  }
  if (AsksForInput(*result) && !MayContinue()) {
    co_return Broken(
        {.message = "the upstream asked for more input, which this call may "
                    "not give; nothing more was sent"});
  }
  session_.NoteServedFacts((*result)["_meta"][mcp::kFactsKey]);
  co_return Execution::Answered(*std::move(result));
}

Execution CallPipeline::Broken(const UpstreamError& error) {
  // Only if it is the agent that lacks the capability, not the gateway that
  // kept it back.
  if (error.rpc_error["code"].safe_integer() ==
          std::to_underlying(mcp::RpcError::kMissingCapability) &&
      !call_.capabilities.is_null() &&
      (MayContinue() || InputCapabilities(call_.capabilities).empty())) {
    answer_.protocol_error = {.code = mcp::RpcError::kMissingCapability,
                              .data = error.rpc_error["data"]};
  }
  return {.status = ExecutionStatus::kError,
          .reason = error.message + (error.delivery == Delivery::kUnknown
                                         ? "; the outcome is unknown"
                                         : "")};
}

}  // namespace custody
