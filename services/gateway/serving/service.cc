#include "services/gateway/serving/service.h"

#include <memory>
#include <utility>

#include "agent_custody/v1/gateway.pb.h"
#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/text/utf8.h"
#include "services/gateway/mcp/protocol.h"
#include "services/gateway/serving/callers.h"

namespace custody {
namespace {

namespace v1 = agent_custody::v1;

v1::ExecutionStatus ToProto(ExecutionStatus status) {
  switch (status) {
    case ExecutionStatus::kExecuted:
      return v1::EXECUTION_STATUS_EXECUTED;
    case ExecutionStatus::kFailed:
      return v1::EXECUTION_STATUS_FAILED;
    case ExecutionStatus::kError:
      return v1::EXECUTION_STATUS_ERROR;
    case ExecutionStatus::kDenied:
      return v1::EXECUTION_STATUS_DENIED;
    case ExecutionStatus::kWithheld:
      return v1::EXECUTION_STATUS_WITHHELD;
  }
  std::unreachable();
}

Result<ToolCall> ReadCall(const v1::CallToolRequest& request) {
  const std::string_view text = request.arguments().empty()
                                    ? "{}"
                                    : std::string_view(request.arguments());
  ASSIGN_OR_RETURN(json::Reading args,
                   InContext("arguments", json::ParseLeniently(
                                              text, json::kMaxMessageDepth)));
  ToolCall call{
      .tool = request.tool(),
      .args = std::move(args.value),
      .approval = json::Parse(WithoutByteOrderMark(request.approval()))
                      .value_or(nullptr),
      .operation_id = request.operation_id(),
      .ambiguity = std::move(args.ambiguity)};
  if (!request.model().empty()) call.model = request.model();
  return call;
}

class GatewayService {
 public:
  GatewayService(Gateway& gateway, Callers& callers)
      : gateway_(gateway), callers_(callers) {}

  Status Screen(const RpcContext& context) const {
    ASSIGN_OR_RETURN(const auto caller, Identify(context));
    if (caller->rate().Admit()) return {};
    return Because("OVERLOADED",
                   Fail(ErrorCode::kOverloaded,
                        "this caller is over its limit of {} requests a "
                        "second; nothing was done, so try again shortly",
                        gateway_.parts().config.requests_per_second));
  }

  Task<Status> Handle(const RpcContext& context,
                      const v1::ListToolsRequest& request,
                      v1::ListToolsResponse& response) const {
    CO_ASSIGN_OR_RETURN(const auto session,
                        SessionOf(context, request.grant()));
    CO_RETURN_IF_ERROR(gateway_.parts().CheckUsable(session->grant()));
    co_await gateway_.parts().catalog->Refresh(std::chrono::seconds(1));
    for (const json::Value& definition :
         gateway_.parts().catalog->DefinitionsFor(session->grant().grant())) {
      v1::Tool& tool = *response.add_tools();
      tool.set_name(ToUtf8(definition["name"].text()));
      tool.set_definition(json::Compact(definition));
    }
    co_return Status();
  }

  Task<Status> Handle(const RpcContext& context,
                      const v1::CallToolRequest& request,
                      v1::CallToolResponse& response) const {
    CO_ASSIGN_OR_RETURN(const auto session,
                        SessionOf(context, request.grant()));
    CO_ASSIGN_OR_RETURN(ToolCall call, ReadCall(request));
    CallControl control{
        .client_has_gone = [&context] { return context.cancelled(); }};
    call.control = &control;
    CO_ASSIGN_OR_RETURN(CallAnswer answer,
                        co_await gateway_.Call(*session, std::move(call)));
    response.set_receipt_id(answer.receipt_id);
    response.set_status(ToProto(answer.execution.status));
    response.set_reason(ToUtf8(answer.execution.reason));
    response.set_log_pending(answer.log_pending);
    response.set_reason_code(answer.reason_code);
    response.set_result(json::Compact(std::move(answer).ToToolResult()));
    co_return Status();
  }

  Task<Status> Handle(const RpcContext& context,
                      const v1::GetReceiptRequest& request,
                      v1::GetReceiptResponse& response) const {
    CO_ASSIGN_OR_RETURN(const auto caller, Identify(context));
    CO_ASSIGN_OR_RETURN(const json::Value bundle,
                        co_await gateway_.ReadReceipt(caller->config().agent,
                                                      request.receipt_id()));
    response.set_bundle(json::Pretty(bundle));
    co_return Status();
  }

 private:
  Result<std::shared_ptr<Caller>> Identify(const RpcContext& context) const {
    return callers_.Identify(context.Metadata("authorization"),
                             context.certificate_names());
  }

  // A token can be removed while its request is still arriving.
  Result<std::shared_ptr<Session>> SessionOf(const RpcContext& context,
                                             std::string_view grant) const {
    ASSIGN_OR_RETURN(const auto caller, Identify(context));
    return caller->SessionFor(WithoutByteOrderMark(grant));
  }

  Gateway& gateway_;
  Callers& callers_;
};

}  // namespace

Status ServeGateway(RpcServer& server, const ListenFlags& flags,
                    Gateway& gateway, Callers& callers) {
  const GatewayService service(gateway, callers);
  server.CheckCallers(std::bind_front(&GatewayService::Screen, service));
  const auto handle = [service](const RpcContext& context, const auto& request,
                                auto& response) {
    return service.Handle(context, request, response);
  };
  server.Add<v1::ListToolsRequest, v1::ListToolsResponse>(handle);
  server.Add<v1::CallToolRequest, v1::CallToolResponse>(handle);
  server.Add<v1::GetReceiptRequest, v1::GetReceiptResponse>(handle);
  return server.Start("custody-gateway", flags,
                      gateway.parts().config.max_request_bytes);
}

}  // namespace custody
