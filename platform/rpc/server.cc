#include "platform/rpc/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>
#include <prometheus/counter.h>

#include <utility>

#include "platform/config/tls.h"
#include "platform/process/signals.h"
#include "platform/rpc/status.h"

namespace custody {
namespace {

constexpr int kMetricsPortOffset = 1000;

std::string Loopback(int port) { return Format("127.0.0.1:{}", port); }

Result<HostPort> GuardedAddress(std::string_view flag, const std::string& text,
                                bool mutual_tls) {
  ASSIGN_OR_RETURN(HostPort address, InContext(flag, HostPort::Parse(text)));
  if (!address.IsLoopback() && !mutual_tls) {
    return Fail(
        "{} {} is not a loopback address, so it needs mutual TLS: give "
        "--tls-cert, --tls-key and --tls-client-ca",
        flag, text);
  }
  return address;
}

Result<std::shared_ptr<grpc::ServerCredentials>> Credentials(
    FileSystem& files, const ListenFlags& flags) {
  if (!flags.tls_certificate || !flags.tls_key || !flags.tls_client_ca) {
    return grpc::InsecureServerCredentials();
  }
  ASSIGN_OR_RETURN(const TlsPems pems,
                   LoadTls(files, {.certificate = *flags.tls_certificate,
                                   .key = *flags.tls_key,
                                   .peer_ca = *flags.tls_client_ca}));
  grpc::SslServerCredentialsOptions options(
      GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = pems.peer_ca;
  options.pem_key_cert_pairs.push_back({pems.key, pems.certificate});
  return grpc::SslServerCredentials(options);
}

Task<> Respond(Metrics& metrics, grpc::CallbackServerContext* context,
               std::function<void(const grpc::Status&)> done,
               std::string method, Result<Admission::Ticket> ticket,
               Task<Status> work) {
  grpc::Status status;
  {
    const Stopwatch stopwatch(metrics.Timer("custody_rpc_duration_seconds",
                                            "Time to answer an RPC.",
                                            {{"method", method}}));
    if (!ticket) {
      status = ToGrpcStatus(std::unexpected(ticket.error()));
    } else if (context != nullptr && context->IsCancelled()) {
      status = grpc::Status::CANCELLED;
    } else {
      status = ToGrpcStatus(co_await std::move(work));
    }
  }
  metrics
      .Counter("custody_rpc_requests_total", "RPCs answered.",
               {{"method", method}, {"code", CodeName(status)}})
      .Increment();
  done(status);
}

}  // namespace

void ListenFlags::AddTo(Command& command) {
  command.Add(
      "--listen", "HOST:PORT", listen,
      Format("Where to serve gRPC (default {}); port 0 picks a free one",
             Loopback(default_port)));
  command.Add("--metrics-listen", "HOST:PORT", metrics_listen,
              Format("Where to serve /metrics, over plain HTTP (default {})",
                     Loopback(default_port + kMetricsPortOffset)));
  const Flag certificate = command.Add("--tls-cert", "PEM", tls_certificate,
                                       "This service's certificate chain");
  const Flag key = command.Add("--tls-key", "PEM", tls_key, "Its private key");
  const Flag ca = command.Add(
      "--tls-client-ca", "PEM", tls_client_ca,
      "The CA of the certificate that every caller must then present");
  certificate.Needs(key).Needs(ca);
  key.Needs(certificate);
  ca.Needs(certificate);
}

Status ListenFlags::Check() const {
  RETURN_IF_ERROR(RpcAddress());
  RETURN_IF_ERROR(MetricsAddress());
  return {};
}

Result<HostPort> ListenFlags::RpcAddress() const {
  return GuardedAddress("--listen", listen.value_or(Loopback(default_port)),
                        tls_client_ca.has_value());
}

Result<HostPort> ListenFlags::MetricsAddress() const {
  // Whoever asks for any free port does not want a fixed one beside it.
  const bool any_port = listen && listen->ends_with(":0");
  const int port = any_port ? 0 : default_port + kMetricsPortOffset;
  return GuardedAddress("--metrics-listen",
                        metrics_listen.value_or(Loopback(port)),
                        tls_client_ca.has_value());
}

RpcServer::RpcServer(Runtime runtime) : runtime_(runtime) {}

RpcServer::~RpcServer() {
  if (server_ == nullptr) return;
  server_->GetHealthCheckService()->Shutdown();
  admission_.Drain();
  // Time for the last answers to leave. Only watchers and idle peers remain.
  server_->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(2));
}

void RpcServer::Add(std::unique_ptr<grpc::Service> service) {
  services_.push_back(std::move(service));
}

Status RpcServer::Start(std::string_view program, const ListenFlags& flags,
                        size_t max_request_bytes) {
  ASSIGN_OR_RETURN(const HostPort wanted, flags.RpcAddress());
  ASSIGN_OR_RETURN(HostPort metrics_address, flags.MetricsAddress());
  ASSIGN_OR_RETURN(const auto credentials, Credentials(runtime_.files, flags));
  ASSIGN_OR_RETURN(metrics_address, runtime_.metrics.Serve(metrics_address));

  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  address_ = wanted;
  builder.AddListeningPort(wanted.ToString(), credentials, &address_.port);
  // Otherwise a second server could silently take half of the connections.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetMaxReceiveMessageSize(static_cast<int>(max_request_bytes));
  for (const auto& service : services_) builder.RegisterService(service.get());
  CatchStopSignals();
  server_ = builder.BuildAndStart();
  if (server_ == nullptr) {
    return Fail(
        "cannot listen on {}; if the port is taken, choose another with "
        "--listen{}",
        wanted.ToString(),
        flags.tls_key ? ", and check that --tls-key matches --tls-cert" : "");
  }
  WriteStderr(Format("{}: listening on grpc://{} metrics=http://{}/metrics\n",
                     program, address_.ToString(), metrics_address.ToString()));
  return {};
}

Status RpcServer::StartMetricsOnly(std::string_view program,
                                   const ListenFlags& flags) {
  ASSIGN_OR_RETURN(HostPort address, flags.MetricsAddress());
  ASSIGN_OR_RETURN(address, runtime_.metrics.Serve(address));
  WriteStderr(
      Format("{}: metrics=http://{}/metrics\n", program, address.ToString()));
  return {};
}

void RpcServer::ServeUntilStopped(const std::function<bool()>& upkeep) {
  bool serving = true;
  while (!WaitForStop(std::chrono::seconds(1))) {
    const bool healthy = upkeep();
    if (std::exchange(serving, healthy) != healthy && server_ != nullptr) {
      server_->GetHealthCheckService()->SetServingStatus(healthy);
    }
  }
}

grpc::ServerUnaryReactor* RpcServer::Answer(
    grpc::CallbackServerContext* context, std::string_view method,
    size_t request_bytes, Task<Status> work) {
  grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
  Serve(context, method, request_bytes, std::move(work),
        [reactor](const grpc::Status& status) { reactor->Finish(status); });
  return reactor;
}

void RpcServer::Serve(grpc::CallbackServerContext* context,
                      std::string_view method, size_t request_bytes,
                      Task<Status> work,
                      std::function<void(const grpc::Status&)> done) {
  runtime_.loop.Spawn(
      Respond(runtime_.metrics, context, std::move(done), std::string(method),
              admission_.Enter(request_bytes), std::move(work)));
}

}  // namespace custody
