#include "services/approvals/service.h"

#include <utility>

#include "agent_custody/v1/approvals.pb.h"
#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/receipt/execution.h"
#include "core/text/utf8.h"
#include "platform/rpc/batch.h"

namespace custody {
namespace {

namespace v1 = agent_custody::v1;

// The JSON parts of an ApprovalCall, which must outlive this.
class ParsedCall {
 public:
  static Result<ParsedCall> Of(const v1::ApprovalCall& call) {
    ParsedCall parsed(call);
    ASSIGN_OR_RETURN(parsed.args_,
                     InContext("arguments", json::Parse(call.arguments())));
    // Whatever is wrong with an approval is a verdict, never a failed RPC.
    if (!call.approval().empty()) {
      parsed.envelope_ = json::Parse(call.approval()).value_or(false);
    }
    return parsed;
  }

  OfferedApproval offer() const {
    return {.call = {.principal = call_.principal(),
                     .agent = call_.agent(),
                     .tool = call_.tool(),
                     .args = args_},
            .envelope = envelope_,
            .grant_signers = grant_signers_};
  }

 private:
  explicit ParsedCall(const v1::ApprovalCall& call)
      : call_(call),
        grant_signers_(call.grant_signers().begin(),
                       call.grant_signers().end()) {}

  const v1::ApprovalCall& call_;
  std::vector<std::string> grant_signers_;
  json::Value args_;
  json::Value envelope_;
};

void WriteRule(const ApprovalRule& rule, v1::ApprovalRule& out) {
  out.set_tool(rule.tool);
  out.set_min_approvers(rule.min_approvers);
  out.mutable_fields()->insert(rule.fields.entries().begin(),
                               rule.fields.entries().end());
}

// Both enumerations list the statuses in one order.
void WriteState(const RequestState& state, v1::RequestState& out) {
  out.set_call_key(state.call_key);
  out.set_status(static_cast<v1::RequestStatus>(state.status));
  out.set_request_id(state.request_id);
  out.set_receipt_id(state.receipt_id);
  out.set_signatures(state.signatures);
  out.set_link(state.link);
  out.set_wait_seconds(state.wait.count());
}

v1::ConsumeOutcome OutcomeOf(const Status& consumed) {
  if (consumed) return v1::CONSUME_OUTCOME_SPENT;
  switch (consumed.error().code) {
    case ErrorCode::kInvalid:
      return v1::CONSUME_OUTCOME_REJECTED;
    case ErrorCode::kAlreadyExists:
      return v1::CONSUME_OUTCOME_ALREADY_USED;
    default:
      return v1::CONSUME_OUTCOME_STORE_FAILED;
  }
}

Task<Status> Handle(LocalApprovals& approvals,
                    const v1::GetRulesRequest& /*request*/,
                    v1::GetRulesResponse& response) {
  CO_ASSIGN_OR_RETURN(const ApprovalSettings settings,
                      co_await approvals.GetSettings());
  for (const ApprovalRule& rule : settings.rules) {
    WriteRule(rule, *response.add_rules());
  }
  for (const std::string& keyid : settings.approver_keyids) {
    response.add_approver_keyids(keyid);
  }
  for (const std::string& tool : settings.unapprovable_tools) {
    response.add_unapprovable_tools(tool);
  }
  response.set_store_id(settings.store_id);
  co_return Status();
}

Task<Status> Handle(LocalApprovals& approvals, const v1::CheckRequest& request,
                    v1::CheckResponse& response) {
  const auto at = request.check_time().empty()
                      ? approvals.clock().Now()
                      : ParseInstant(request.check_time());
  if (!at) co_return Fail("invalid approval check time");
  CO_ASSIGN_OR_RETURN(const ParsedCall call, ParsedCall::Of(request.call()));
  CO_ASSIGN_OR_RETURN(const auto verdict,
                      co_await approvals.Check(call.offer(), *at));
  if (!verdict) co_return Status();
  v1::ApprovalVerdict& out = *response.mutable_verdict();
  WriteRule({.tool = request.call().tool(),
             .min_approvers = verdict->min_approvers,
             .fields = verdict->fields},
            *out.mutable_rule());
  if (verdict->request) WriteState(*verdict->request, *out.mutable_request());
  out.set_approved(!verdict->error);
  out.set_spent(verdict->spent);
  out.set_error(ToUtf8(verdict->error.value_or("")));
  if (verdict->envelope) {
    out.set_envelope(json::Compact(verdict->envelope->ToJson()));
  }
  co_return Status();
}

Task<Status> Handle(LocalApprovals& approvals,
                    const v1::ConsumeRequest& request,
                    v1::ConsumeResponse& response) {
  constexpr size_t kMaxReceiptIdBytes = 128;
  if (request.receipt_id().empty() ||
      request.receipt_id().size() > kMaxReceiptIdBytes) {
    co_return Fail("receipt_id must hold 1 to {} bytes", kMaxReceiptIdBytes);
  }
  CO_ASSIGN_OR_RETURN(const ParsedCall call, ParsedCall::Of(request.call()));
  const Status consumed = co_await approvals.Consume(
      call.offer(), request.receipt_id(), request.store_id());
  response.set_outcome(OutcomeOf(consumed));
  if (!consumed) response.set_error(ToUtf8(consumed.error().message));
  co_return Status();
}

Task<Status> Handle(LocalApprovals& approvals,
                    const v1::GetSpendRequest& request,
                    v1::GetSpendResponse& response) {
  CO_ASSIGN_OR_RETURN(
      const SpendSearch search,
      co_await approvals.FindSpend(request.approval_id(), request.store_id()));
  const std::optional<Spend>& spend = search.spend;
  if (search.horizon) response.set_horizon(FormatInstant(*search.horizon));
  response.set_spent(spend.has_value());
  if (spend && !spend->receipt_id.empty()) {
    response.set_receipt_id(ToUtf8(spend->receipt_id));
    response.set_consume_time(FormatInstant(spend->consumed_at));
  }
  co_return Status();
}

Task<Status> Handle(LocalApprovals& approvals,
                    const v1::OpenRequestRequest& request,
                    v1::OpenRequestResponse& response) {
  CO_ASSIGN_OR_RETURN(const ParsedCall call, ParsedCall::Of(request.call()));
  CO_ASSIGN_OR_RETURN(const RequestState state,
                      co_await approvals.OpenRequest(
                          call.offer(), request.erase_when_settled()));
  WriteState(state, *response.mutable_request());
  co_return Status();
}

Task<Status> Handle(LocalApprovals& approvals,
                    const v1::ReportOutcomeRequest& request,
                    v1::ReportOutcomeResponse& /*response*/) {
  if (ParseExecutionStatus(request.status())
          .value_or(ExecutionStatus::kDenied) == ExecutionStatus::kDenied) {
    co_return Fail("status must be executed, failed, error or withheld");
  }
  co_return co_await approvals.ReportOutcome(
      request.call_key(), request.receipt_id(), request.status());
}

}  // namespace

Status ServeApprovals(RpcServer& server, const ListenFlags& flags,
                      LocalApprovals& approvals) {
  const auto one = [&approvals](const RpcContext& /*context*/,
                                const auto& request, auto& response) {
    return Handle(approvals, request, response);
  };
  const auto each = [&approvals](const RpcContext& /*context*/, auto& batch,
                                 auto& answers) {
    return HandleBatch(batch, answers,
                       [&approvals](const auto& request, auto& response) {
                         return Handle(approvals, request, response);
                       });
  };
  server.Add<v1::GetRulesRequest, v1::GetRulesResponse>(one);
  server.Add<v1::CheckRequest, v1::CheckResponse>(one);
  server.Add<v1::ConsumeRequest, v1::ConsumeResponse>(one);
  server.Add<v1::BatchCheckRequest, v1::BatchCheckResponse>(each);
  server.Add<v1::BatchConsumeRequest, v1::BatchConsumeResponse>(each);
  server.Add<v1::OpenRequestRequest, v1::OpenRequestResponse>(one);
  server.Add<v1::ReportOutcomeRequest, v1::ReportOutcomeResponse>(one);
  server.Add<v1::GetSpendRequest, v1::GetSpendResponse>(one);
  return server.Start("custody-approvals", flags);
}

}  // namespace custody
