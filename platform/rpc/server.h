#ifndef PLATFORM_RPC_SERVER_H_
#define PLATFORM_RPC_SERVER_H_

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/result.h"
#include "platform/config/endpoint.h"
#include "platform/flags/command.h"
#include "platform/http/server.h"
#include "platform/rpc/listen_flags.h"
#include "platform/rpc/method.h"
#include "platform/runtime/health.h"
#include "platform/runtime/runtime.h"

namespace grpc {
class Server;
}  // namespace grpc

namespace custody {

class RpcDispatcher;

// Hosts gRPC services with access control, health, reflection, metrics and
// limits.
class RpcServer {
 public:
  // The probes also ask `glance`, which must not block, since an upkeep may.
  explicit RpcServer(
      Runtime runtime,
      std::function<Health()> glance = [] { return Health::kWell; });
  // Reports NOT_SERVING, finishes the requests under way, and stops.
  ~RpcServer();

  // See RpcMethod::Of. The task runs on the loop, but not for a request whose
  // client has gone.
  template <typename Request, typename Response, typename Handler>
  void Add(Handler handle) {
    methods_.push_back(RpcMethod::Of<Request, Response>(std::move(handle)));
  }

  // For a service that knows its callers by tokens. `check` sees each call
  // before its request is read. All calls wait for it, so it must be quick.
  void CheckCallers(std::function<Status(const RpcContext&)> check) {
    check_caller_ = std::move(check);
  }

  // Serves what has been added, and announces the addresses on standard error.
  Status Start(std::string_view program, const ListenFlags& flags,
               size_t max_request_bytes = kMaxRpcBytes);

  // For a process that serves no gRPC.
  Status StartMetricsOnly(std::string_view program, const ListenFlags& flags);

  // Blocks until SIGTERM or SIGINT. About once a second it calls `upkeep`,
  // whose answer the probes and the health check then give.
  void ServeUntilStopped(const std::function<Health()>& upkeep);

  // The address with its real port, once started.
  const HostPort& address() const { return address_; }
  Metrics& metrics() const { return runtime_.metrics; }

 private:
  Status StartProbes(std::string_view program, const ListenFlags& flags);
  void SetHealth(Health health);
  Status Authorize(std::string_view method, const RpcContext& context) const;
  Result<size_t> Screen(std::string_view method,
                        const RpcContext& context) const;

  const Runtime runtime_;
  const std::function<Health()> glance_;
  std::optional<AccessList> access_;
  bool has_tls_ = false;
  std::atomic<Health> health_ = Health::kWell;
  std::unique_ptr<HttpServer> probes_;
  HostPort address_;
  std::vector<RpcMethod> methods_;
  std::function<Status(const RpcContext&)> check_caller_;
  std::unique_ptr<RpcDispatcher> dispatcher_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace custody

#endif  // PLATFORM_RPC_SERVER_H_
