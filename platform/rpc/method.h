#ifndef PLATFORM_RPC_METHOD_H_
#define PLATFORM_RPC_METHOD_H_

#include <google/protobuf/message.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "core/base/result.h"
#include "platform/async/task.h"

namespace custody {

// What a server knows of a call besides its messages.
class RpcContext {
 public:
  virtual ~RpcContext() = default;

  virtual std::optional<std::string_view> Metadata(
      std::string_view key) const = 0;
  // The names in the client's verified certificate, if it showed one.
  virtual std::span<const std::string> certificate_names() const = 0;
  // The client's address, as gRPC writes it.
  virtual std::string peer() const = 0;
  // True once the client has gone, or its deadline has passed.
  virtual bool cancelled() const = 0;
};

// A method of a service, unary or with one response for each request of a
// stream.
struct RpcMethod {
  using Message = google::protobuf::Message;

  // The method that takes a `Request`, of the one service in its file.
  // `handle(context, request, response)` gives the Task<Status> that answers.
  template <typename Request, typename Response, typename Handler>
  static RpcMethod Of(Handler handle) {
    return {&Request::default_instance(), &Response::default_instance(),
            [handle = std::move(handle)](const RpcContext& context, Message& in,
                                         Message& out) {
              return handle(context, static_cast<Request&>(in),
                            static_cast<Response&>(out));
            }};
  }

  const Message* request;
  const Message* response;
  std::function<Task<Status>(const RpcContext&, Message&, Message&)> handle;
};

}  // namespace custody

#endif  // PLATFORM_RPC_METHOD_H_
