#ifndef PLATFORM_RPC_DISPATCHER_H_
#define PLATFORM_RPC_DISPATCHER_H_

#include <grpcpp/completion_queue.h>
#include <grpcpp/server_builder.h>

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string_view>
#include <thread>
#include <vector>

#include "core/base/result.h"
#include "platform/async/admission.h"
#include "platform/rpc/method.h"
#include "platform/rpc/turns.h"
#include "platform/runtime/runtime.h"

namespace custody {

// Carries a server's calls between gRPC and the loop.
//
// gRPC buffers a unary request whole before it says who sent it, so one client
// could fill the buffers with requests that it never finishes. Here every
// method is registered as a stream, which is the same on the wire, and a
// request is read only once its sender has been screened and has a turn.
class RpcDispatcher {
 public:
  // Judges a call by its metadata, and says whose turns it takes. All calls
  // wait for it, so it must be quick.
  using Screen =
      std::function<Result<size_t>(std::string_view method, const RpcContext&)>;

  // Registers the methods with `builder`. Of each party's requests,
  // `reads_at_once` are read at a time.
  RpcDispatcher(Runtime runtime, grpc::ServerBuilder& builder,
                std::vector<RpcMethod> methods, Screen screen,
                size_t reads_at_once);
  ~RpcDispatcher();

  // Once the server has started.
  void Start();
  // Refuses new requests, and blocks until the others have been answered.
  void Drain() { admission_.Drain(); }
  // Once the server has shut down, and before it is destroyed.
  void Stop();

 private:
  class Call;
  class Service;
  struct Route;

  void Listen(const Route& route);
  void Run();

  const Runtime runtime_;
  const Screen screen_;
  std::map<std::string_view, std::unique_ptr<Service>> services_;
  std::vector<std::unique_ptr<Route>> routes_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  Admission admission_;

  // Only `thread_` uses these two.
  Turns<Call> turns_;
  size_t calls_ = 0;

  std::jthread thread_;
};

}  // namespace custody

#endif  // PLATFORM_RPC_DISPATCHER_H_
