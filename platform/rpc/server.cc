#include "platform/rpc/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <prometheus/gauge.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_replace.h"
#include "core/base/version.h"
#include "platform/process/signals.h"
#include "platform/rpc/credentials.h"
#include "platform/rpc/dispatcher.h"
#include "platform/rpc/peer_user.h"
#include "platform/rpc/probes.h"
#include "platform/rpc/status.h"

namespace custody {
namespace {

Result<std::shared_ptr<grpc::ServerCredentials>> Credentials(
    FileSystem& files, const ListenFlags& flags) {
  if (!flags.tls_certificate || !flags.tls_key || !flags.tls_client_ca) {
    return grpc::InsecureServerCredentials();
  }
  return ServerTls(files,
                   {.certificate = *flags.tls_certificate,
                    .key = *flags.tls_key,
                    .peer_ca = *flags.tls_client_ca},
                   !flags.optional_client_certificate);
}

// From gRPC's "ipv4:127.0.0.1:5000" or "ipv6:%5B::1%5D:5000".
Result<HostPort> AddressOf(const RpcContext& context) {
  const std::string uri = context.peer();
  return HostPort::Parse(absl::StrReplaceAll(uri.substr(uri.find(':') + 1),
                                             {{"%5B", "["}, {"%5D", "]"}}));
}

}  // namespace

RpcServer::RpcServer(Runtime runtime, std::function<Health()> glance)
    : runtime_(runtime), glance_(std::move(glance)) {}

RpcServer::~RpcServer() {
  SetHealth(Health::kWaiting);
  if (server_ == nullptr) return;
  server_->GetHealthCheckService()->Shutdown();
  dispatcher_->Drain();
  // Time for the last answers to leave. Only watchers and idle peers remain.
  server_->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(2));
  dispatcher_->Stop();
}

Status RpcServer::Start(std::string_view program, const ListenFlags& flags,
                        size_t max_request_bytes) {
  ASSIGN_OR_RETURN(const HostPort wanted, flags.RpcAddress());
  ASSIGN_OR_RETURN(access_, flags.Access());
  ASSIGN_OR_RETURN(const auto credentials, Credentials(runtime_.files, flags));
  has_tls_ = flags.tls_client_ca.has_value();
  RETURN_IF_ERROR(StartProbes(program, flags));

  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  address_ = wanted;
  builder.AddListeningPort(wanted.ToString(), credentials, &address_.port);
  // Otherwise a second server could silently take half of the connections.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // A client looks for new replicas, and shows its certificate, only when it
  // connects. Requests under way are left to finish.
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS, 60'000);
  builder.AddChannelArgument(
      GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 2000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  // A client may send 64 KiB of a request before its turn. Probing for
  // bandwidth would raise that to many megabytes.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  const size_t buffer_bytes =
      std::max(size_t{512} << 20, 4 * max_request_bytes);
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(buffer_bytes));
  builder.SetMaxReceiveMessageSize(static_cast<int>(max_request_bytes));
  // So that one caller's unfinished requests leave most of that to the others.
  constexpr size_t kMostReads = 8;
  const size_t reads_at_once =
      std::clamp(buffer_bytes / 4 / max_request_bytes, size_t{2}, kMostReads);
  dispatcher_ = std::make_unique<RpcDispatcher>(
      runtime_, builder, std::move(methods_),
      std::bind_front(&RpcServer::Screen, this), reads_at_once);
  CatchStopSignals();
  server_ = builder.BuildAndStart();
  if (server_ == nullptr) {
    return Fail(
        "cannot listen on {}; if the port is taken, choose another with "
        "--listen",
        wanted.ToString());
  }
  dispatcher_->Start();
  SetHealth(Health::kWell);
  WriteStderr(Format("{}: listening on grpc://{} metrics={}/metrics\n", program,
                     address_.ToString(), probes_->origin()));
  return {};
}

Status RpcServer::StartProbes(std::string_view program,
                              const ListenFlags& flags) {
  runtime_.metrics
      .Gauge("custody_build_info", "Always 1.",
             {{"service", std::string(program)},
              {"version", std::string(kVersion)}})
      .Set(1);
  SetHealth(Health::kWaiting);
  ASSIGN_OR_RETURN(const HostPort address, flags.MetricsAddress());
  ASSIGN_OR_RETURN(probes_, ServeProbes(runtime_, address, [this] {
                     return std::max(health_.load(), glance_());
                   }));
  return {};
}

Status RpcServer::StartMetricsOnly(std::string_view program,
                                   const ListenFlags& flags) {
  RETURN_IF_ERROR(StartProbes(program, flags));
  SetHealth(Health::kWell);
  WriteStderr(Format("{}: metrics={}/metrics\n", program, probes_->origin()));
  return {};
}

void RpcServer::SetHealth(Health health) {
  health_ = health;
  const bool is_ready = health <= Health::kImpaired;
  runtime_.metrics
      .Gauge("custody_ready", "1 while this replica should get requests.")
      .Set(is_ready ? 1 : 0);
  if (server_ == nullptr) return;
  server_->GetHealthCheckService()->SetServingStatus("",
                                                     health == Health::kWell);
  server_->GetHealthCheckService()->SetServingStatus(kReadyService, is_ready);
}

void RpcServer::ServeUntilStopped(const std::function<Health()>& upkeep) {
  // Each moment that a replica is not ready counts, so it looks more often
  // then.
  while (!WaitForStop(Duration(health_ == Health::kWaiting ? 200 : 1000))) {
    if (const Health health = upkeep(); health != health_) SetHealth(health);
  }
  SetHealth(Health::kWaiting);
}

Status RpcServer::Authorize(std::string_view method,
                            const RpcContext& context) const {
  if (!access_) return {};
  if (has_tls_) {
    return access_->Check(method,
                          {.certificate_names = context.certificate_names()});
  }
  ASSIGN_OR_RETURN(const HostPort client, AddressOf(context));
  return access_->Check(method, {.user = UserOfConnection(client, address_)});
}

// A token that nobody has checked could be new for every call.
Result<size_t> RpcServer::Screen(std::string_view method,
                                 const RpcContext& context) const {
  RETURN_IF_ERROR(Authorize(method, context));
  const auto names = context.certificate_names();
  if (!check_caller_) {
    return Admission::PartyOf(names.empty() ? context.peer() : "", names)
        .value();
  }
  RETURN_IF_ERROR(check_caller_(context));
  return Admission::PartyOf(context.Metadata("authorization").value_or(""),
                            names)
      .value();
}

}  // namespace custody
