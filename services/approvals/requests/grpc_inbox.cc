#include "services/approvals/requests/grpc_inbox.h"

#include <utility>

#include "agent_custody/v1/requests.grpc.pb.h"
#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/text/utf8.h"
#include "platform/rpc/connection.h"

namespace custody {
namespace {

namespace v1 = agent_custody::v1;

Task<Status> Fill(Task<Result<json::Value>> work, std::string* out) {
  CO_ASSIGN_OR_RETURN(const json::Value value, co_await std::move(work));
  *out = json::Compact(value);
  co_return Status();
}

json::Value EnvelopeIn(const auto& request) {
  return json::Parse(request.envelope()).value_or(nullptr);
}

Task<Status> Handle(Inbox& inbox, const v1::ListRequestsRequest& request,
                    v1::ListRequestsResponse& response) {
  return Fill(inbox.List({request.include_settled(), request.after_version()}),
              response.mutable_list());
}

Task<Status> Handle(Inbox& inbox, const v1::GetRequestRequest& request,
                    v1::GetRequestResponse& response) {
  return Fill(inbox.Get(request.request_id(), std::nullopt),
              response.mutable_request());
}

Task<Status> Handle(Inbox& inbox, const v1::ApproveRequestRequest& request,
                    v1::ApproveRequestResponse& response) {
  return Fill(inbox.Approve(request.request_id(), EnvelopeIn(request)),
              response.mutable_request());
}

Task<Status> Handle(Inbox& inbox, const v1::DenyRequestRequest& request,
                    v1::DenyRequestResponse& response) {
  return Fill(inbox.Deny(request.request_id(), EnvelopeIn(request)),
              response.mutable_request());
}

const std::string& JsonIn(const v1::ListRequestsResponse& response) {
  return response.list();
}

const std::string& JsonIn(const auto& response) { return response.request(); }

template <typename Message>
Message Decision(std::string_view id, const json::Value& envelope) {
  Message request;
  request.set_request_id(ToUtf8(id));
  request.set_envelope(json::Compact(envelope));
  return request;
}

class RemoteInbox final : public Inbox {
 public:
  explicit RemoteInbox(Connection connection)
      : connection_(std::move(connection)), stub_(connection_.channel()) {}

  Task<Result<json::Value>> List(Query query) override {
    v1::ListRequestsRequest request;
    request.set_include_settled(query.include_settled);
    request.set_after_version(std::move(query.after_version));
    return Ask(&Methods::ListRequests, std::move(request));
  }

  Task<Result<json::Value>> Get(
      std::string id, std::optional<std::string> /*reader*/) override {
    v1::GetRequestRequest request;
    request.set_request_id(ToUtf8(id));
    return Ask(&Methods::GetRequest, std::move(request));
  }

  Task<Result<json::Value>> Approve(std::string id,
                                    json::Value envelope) override {
    return Ask(&Methods::ApproveRequest,
               Decision<v1::ApproveRequestRequest>(id, envelope));
  }

  Task<Result<json::Value>> Deny(std::string id,
                                 json::Value envelope) override {
    return Ask(&Methods::DenyRequest,
               Decision<v1::DenyRequestRequest>(id, envelope));
  }

 private:
  using Methods = v1::RequestsService::StubInterface::async_interface;

  template <typename In, typename Out>
  Task<Result<json::Value>> Ask(void (Methods::*method)(grpc::ClientContext*,
                                                        const In*, Out*,
                                                        Connection::Done),
                                In request) {
    Methods* const methods = stub_.async();
    Out response;
    CO_RETURN_IF_ERROR(
        co_await connection_.Await([&](auto* context, auto done) {
          (methods->*method)(context, &request, &response, std::move(done));
        }));
    co_return json::Parse(JsonIn(response));
  }

  const Connection connection_;
  v1::RequestsService::Stub stub_;
};

}  // namespace

void AddRequestsService(RpcServer& server, Inbox& inbox) {
  const auto handle = [&inbox](const RpcContext& /*context*/,
                               const auto& request, auto& response) {
    return Handle(inbox, request, response);
  };
  server.Add<v1::ListRequestsRequest, v1::ListRequestsResponse>(handle);
  server.Add<v1::GetRequestRequest, v1::GetRequestResponse>(handle);
  server.Add<v1::ApproveRequestRequest, v1::ApproveRequestResponse>(handle);
  server.Add<v1::DenyRequestRequest, v1::DenyRequestResponse>(handle);
}

Result<std::unique_ptr<Inbox>> ConnectToInbox(FileSystem& files,
                                              const Endpoint& endpoint) {
  ASSIGN_OR_RETURN(
      Connection connection,
      Connection::Open(files, endpoint, "the requests service",
                       "RequestsService",
                       {"ListRequests", "GetRequest", "ApproveRequest"}));
  return std::make_unique<RemoteInbox>(std::move(connection));
}

}  // namespace custody
