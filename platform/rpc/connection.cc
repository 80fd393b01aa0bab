#include "platform/rpc/connection.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/channel_arguments.h>

#include <algorithm>

#include "platform/config/tls.h"
#include "platform/rpc/status.h"

namespace custody {

Result<Connection> Connection::Open(FileSystem& files, const Endpoint& endpoint,
                                    std::string_view name) {
  auto credentials = grpc::InsecureChannelCredentials();
  if (endpoint.tls) {
    ASSIGN_OR_RETURN(const TlsPems pems, LoadTls(files, *endpoint.tls));
    credentials = grpc::SslCredentials({.pem_root_certs = pems.peer_ca,
                                        .pem_private_key = pems.key,
                                        .pem_cert_chain = pems.certificate});
  }
  grpc::ChannelArguments arguments;
  // Neither a proxy variable nor a DNS record may reroute or repeat a request.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 500);
  arguments.SetMaxReceiveMessageSize(static_cast<int>(kMaxRpcBytes));

  const std::string address = endpoint.address.ToString();
  Connection connection;
  connection.channel_ =
      grpc::CreateCustomChannel("dns:///" + address, credentials, arguments);
  connection.name_ = Format("{} at {}", name, address);
  connection.timeout_ = endpoint.timeout;
  return connection;
}

void Connection::Prepare(grpc::ClientContext& context,
                         std::chrono::system_clock::time_point start) const {
  context.set_deadline(start + timeout_);
  for (const auto& [key, value] : metadata_) context.AddMetadata(key, value);
}

Status Connection::Call(const Rpc& rpc) const {
  const auto now = std::chrono::system_clock::now();
  channel_->WaitForConnected(now + std::min(timeout_ / 2, Duration(1000)));
  grpc::ClientContext context;
  Prepare(context, now);
  return InContext(name_, FromGrpcStatus(rpc(&context)));
}

Task<Status> Connection::Await(
    std::function<void(grpc::ClientContext*, Done)> rpc) const {
  grpc::ClientContext context;
  Prepare(context, std::chrono::system_clock::now());
  Status outcome;
  co_await Suspend([&context, &outcome, rpc = std::move(rpc)](Callback resume) {
    rpc(&context, [&outcome, resume = std::make_shared<Callback>(std::move(
                                 resume))](const grpc::Status& status) {
      outcome = status.error_code() == grpc::UNIMPLEMENTED
                    ? Fail(ErrorCode::kUnavailable,
                           "its config does not turn that on")
                    : FromGrpcStatus(status);
      (*resume)();
    });
  });
  co_return FailedWith(outcome, ErrorCode::kUnavailable)
      ? InContext(name_, outcome)
      : outcome;
}

}  // namespace custody
