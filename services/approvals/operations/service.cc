#include "services/approvals/operations/service.h"

#include <utility>

#include "services/approvals/operations/wire.h"

namespace custody {
namespace {

namespace v1 = agent_custody::v1;

Task<Status> Handle(Operations& store, const v1::GetBudgetsRequest& /*request*/,
                    v1::GetBudgetsResponse& response) {
  CO_ASSIGN_OR_RETURN(const BudgetSettings settings,
                      co_await store.GetSettings());
  response.set_store_id(settings.store_id);
  for (const Budget& budget : settings.budgets) {
    v1::Budget& out = *response.add_budgets();
    out.set_id(budget.id);
    out.set_currency(budget.currency);
    out.set_limit(budget.limit);
  }
  co_return Status();
}

Task<Status> Handle(Operations& store,
                    const v1::ReserveOperationRequest& request,
                    v1::ReserveOperationResponse& response) {
  CO_ASSIGN_OR_RETURN(Operation operation, ReadOperation(request.operation()));
  CO_ASSIGN_OR_RETURN(operation, co_await store.Reserve(std::move(operation),
                                                        request.store_id()));
  WriteOperation(operation, *response.mutable_operation());
  co_return Status();
}

Task<Status> Handle(Operations& store,
                    const v1::UpdateOperationRequest& request,
                    v1::UpdateOperationResponse& /*response*/) {
  CO_ASSIGN_OR_RETURN(Operation operation, ReadOperation(request.operation()));
  co_return co_await store.Update(std::move(operation));
}

Task<Status> Handle(Operations& store, const v1::GetOperationRequest& request,
                    v1::GetOperationResponse& response) {
  CO_ASSIGN_OR_RETURN(const Operation operation,
                      co_await store.Get(request.id()));
  WriteOperation(operation, *response.mutable_operation());
  co_return Status();
}

Task<Status> Handle(Operations& store, const v1::ListOperationsRequest& request,
                    v1::ListOperationsResponse& response) {
  CO_ASSIGN_OR_RETURN(const auto page, co_await store.List(request.open_only(),
                                                           request.after_id()));
  for (const Operation& operation : page) {
    WriteOperation(operation, *response.add_operations());
  }
  co_return Status();
}

}  // namespace

void AddOperationsService(RpcServer& server, Operations& operations) {
  const auto handle = [&operations](const RpcContext& /*context*/,
                                    const auto& request, auto& response) {
    return Handle(operations, request, response);
  };
  server.Add<v1::GetBudgetsRequest, v1::GetBudgetsResponse>(handle);
  server.Add<v1::ReserveOperationRequest, v1::ReserveOperationResponse>(handle);
  server.Add<v1::UpdateOperationRequest, v1::UpdateOperationResponse>(handle);
  server.Add<v1::GetOperationRequest, v1::GetOperationResponse>(handle);
  server.Add<v1::ListOperationsRequest, v1::ListOperationsResponse>(handle);
}

}  // namespace custody
