#include "platform/rpc/dispatcher.h"

#include <google/protobuf/arena.h>
#include <google/protobuf/descriptor.h>
#include <grpcpp/impl/proto_utils.h>
#include <grpcpp/impl/rpc_service_method.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/byte_buffer.h>
#include <prometheus/counter.h>

#include <atomic>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "platform/rpc/status.h"

namespace custody {
namespace {

using Message = RpcMethod::Message;
using Stream = grpc::ServerAsyncReaderWriter<Message, grpc::ByteBuffer>;

// More would have to wait inside gRPC, which costs more than waiting here.
constexpr int kListenersPerMethod = 32;
// Their first 64 KiB each come to a quarter of gRPC's buffers.
constexpr size_t kMaxWaitingForATurn = 2048;
// A stream is not read while this much of it is unanswered.
constexpr size_t kMaxExchangesPerStream = 64;
constexpr size_t kMaxBytesPerStream = size_t{16} << 20;
// What gRPC holds for a call until its answer has left.
constexpr size_t kBytesOfACall = size_t{12} << 10;

const google::protobuf::MethodDescriptor& Describe(const RpcMethod& method) {
  const auto* request = method.request->GetDescriptor();
  const auto& service = *request->file()->service(0);
  int index = 0;
  while (service.method(index)->input_type() != request) ++index;
  return *service.method(index);
}

prometheus::Counter& AnswerCounter(Metrics& metrics, std::string_view method,
                                   const grpc::Status& status) {
  return metrics.Counter(
      "custody_rpc_requests_total", "RPCs answered.",
      {{"method", std::string(method)}, {"code", CodeName(status)}});
}

}  // namespace

// What the code that protoc generates would do for a service of streams.
class RpcDispatcher::Service final : public grpc::Service {
 public:
  // Returns the method's index. `path` must outlive this.
  int Add(const std::string& path) {
    AddMethod(new grpc::internal::RpcServiceMethod(
        path.c_str(), grpc::internal::RpcMethod::BIDI_STREAMING, nullptr));
    MarkMethodAsync(count_);
    return count_++;
  }

  using grpc::Service::RequestAsyncBidiStreaming;

 private:
  int count_ = 0;
};

struct RpcDispatcher::Route {
  RpcMethod method;
  std::string_view name;
  std::string path;
  bool is_stream;
  Service& service;
  prometheus::Histogram& timer;
  prometheus::Counter& successes;
  int index = 0;
};

// One call, from listening for it until gRPC has done with it. It works on
// several requests of a stream at once, and answers them in their order. An
// error ends it.
class RpcDispatcher::Call final : public RpcContext {
 public:
  // A completion queue's tag.
  struct Event {
    Call* call;
    void (Call::*step)(bool ok);
  };

  Call(RpcDispatcher& dispatcher, const Route& route)
      : dispatcher_(dispatcher), route_(route) {}

  void Listen() {
    context_.AsyncNotifyWhenDone(&closed_);
    route_.service.RequestAsyncBidiStreaming(
        route_.index, &context_, &stream_, dispatcher_.queue_.get(),
        dispatcher_.queue_.get(), &arrived_);
  }

  // Whether no event of it is still to come.
  bool is_over() {
    if (!is_closed_ || !is_finished_) return false;
    const std::scoped_lock lock(mutex_);
    return unread_.empty();
  }

  std::optional<std::string_view> Metadata(
      std::string_view key) const override {
    const auto& all = context_.client_metadata();
    const auto found = all.find({key.data(), key.size()});
    if (found == all.end()) return std::nullopt;
    return std::string_view(found->second.data(), found->second.size());
  }
  std::span<const std::string> certificate_names() const override {
    return certificate_names_;
  }
  std::string peer() const override { return context_.peer(); }
  bool cancelled() const override { return is_closed_; }

 private:
  struct Exchange {
    explicit Exchange(const RpcMethod& method)
        : request(method.request->New(&arena)),
          response(method.response->New(&arena)) {}

    grpc::ByteBuffer unparsed;
    google::protobuf::Arena arena;
    Message* const request;
    Message* const response;
    size_t bytes = 0;
    std::optional<grpc::Status> status;
  };

  void OnArrived(bool ok) {
    if (!ok) {  // The server has shut down.
      is_closed_ = is_finished_ = true;
      return;
    }
    dispatcher_.Listen(route_);
    if (const auto identity = context_.auth_context()) {
      for (const grpc::string_ref& name : identity->GetPeerIdentity()) {
        certificate_names_.emplace_back(name.data(), name.size());
      }
    }
    party_ = Admission::PartyOf(Metadata("authorization").value_or(""),
                                certificate_names_);
    const std::scoped_lock lock(mutex_);
    if (const Status admitted = Admit(); !admitted) {
      end_ = Counted(ToGrpcStatus(admitted));
    }
    Advance();
  }

  Status Admit() {
    ASSIGN_OR_RETURN(reader_, dispatcher_.screen_(route_.name, *this));
    // An idle stream would keep its turn.
    if (route_.is_stream) return {};
    if (dispatcher_.turns_.Waiting(reader_) >= kMaxWaitingForATurn) {
      return Because("OVERLOADED",
                     Fail(ErrorCode::kOverloaded,
                          "the server is at its limit of {} unread requests "
                          "from one caller; nothing was done, so try again "
                          "shortly",
                          kMaxWaitingForATurn));
    }
    waits_for_turn_ = !dispatcher_.turns_.Take(reader_, this);
    return {};
  }

  void OnTurn() {
    const std::scoped_lock lock(mutex_);
    waits_for_turn_ = false;
    Advance();
  }

  void OnRead(bool ok) {
    if (!route_.is_stream) {
      if (Call* next = dispatcher_.turns_.Pass(reader_)) next->OnTurn();
    }
    const std::scoped_lock lock(mutex_);
    input_ended_ = !ok || !route_.is_stream;
    if (ok && !end_) {
      exchanges_.splice(exchanges_.end(), unread_);
      Begin(exchanges_.back());
    } else if (!route_.is_stream) {
      end_ = ToGrpcStatus(Fail("the call holds no request"));
    }
    unread_.clear();
    Advance();
  }

  void Begin(Exchange& exchange) {
    exchange.bytes = exchange.unparsed.Length();
    bytes_ += exchange.bytes;
    ++working_;
    dispatcher_.runtime_.loop.Spawn(Respond(
        exchange, dispatcher_.admission_.Enter(exchange.bytes, party_)));
  }

  // Work that has started is never cancelled.
  Task<> Respond(Exchange& exchange, Result<Admission::Ticket> ticket) {
    grpc::Status status = grpc::Status::CANCELLED;
    if (!ticket) {
      status = ToGrpcStatus(StatusOf(ticket));
    } else if (!cancelled()) {
      const Stopwatch stopwatch(route_.timer);
      status = ToGrpcStatus(co_await Handle(exchange));
    }
    const std::scoped_lock lock(mutex_);
    exchange.status = Counted(std::move(status));
    --working_;
    Advance();
  }

  Task<Status> Handle(Exchange& exchange) const {
    Message& request = *exchange.request;
    if (!grpc::SerializationTraits<Message>::Deserialize(&exchange.unparsed,
                                                         &request)
             .ok()) {
      co_return Fail("the request is not a valid {}", request.GetTypeName());
    }
    co_return co_await route_.method.handle(*this, request, *exchange.response);
  }

  grpc::Status Counted(grpc::Status status) const {
    (status.ok()
         ? route_.successes
         : AnswerCounter(dispatcher_.runtime_.metrics, route_.name, status))
        .Increment();
    return status;
  }

  void OnWritten(bool ok) {
    const std::scoped_lock lock(mutex_);
    writing_ = false;
    bytes_ -= exchanges_.front().bytes;
    exchanges_.pop_front();
    if (!ok) end_ = grpc::Status::CANCELLED;
    Advance();
  }

  void OnFinished(bool /*ok*/) { is_finished_ = true; }

  void OnClosed(bool /*ok*/) {
    is_closed_ = true;
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(waits_for_turn_, false)) return;
    dispatcher_.turns_.Withdraw(reader_, this);
    end_ = grpc::Status::CANCELLED;
    Advance();
  }

  // Starts whatever can now be started. Needs `mutex_`.
  void Advance() {
    if (!end_ && !writing_ && !exchanges_.empty()) {
      const Exchange& first = exchanges_.front();
      writing_ = route_.is_stream && first.status && first.status->ok();
      if (writing_) {
        stream_.Write(*first.response, &written_);
      } else {
        end_ = first.status;
      }
    }
    if (!end_ && input_ended_ && exchanges_.empty()) end_ = grpc::Status::OK;
    if (!end_ && !input_ended_ && !waits_for_turn_ && unread_.empty() &&
        exchanges_.size() < kMaxExchangesPerStream &&
        bytes_ < kMaxBytesPerStream) {
      stream_.Read(&unread_.emplace_back(route_.method).unparsed, &read_);
    }
    if (!end_ || working_ > 0 || writing_ || std::exchange(finishing_, true)) {
      return;
    }
    const grpc::Status& status = *end_;
    const std::list<Exchange> last = std::move(exchanges_);
    const Message* answer =
        status.ok() && !last.empty() ? last.front().response : nullptr;
    unsent_ = dispatcher_.admission_.Hold(
        kBytesOfACall + (answer != nullptr ? answer->ByteSizeLong() : 0),
        party_);
    if (answer != nullptr) {
      stream_.WriteAndFinish(*answer, {}, status, &finished_);
    } else {
      stream_.Finish(status, &finished_);
    }
  }

  RpcDispatcher& dispatcher_;
  const Route& route_;
  grpc::ServerContext context_;
  Stream stream_{&context_};
  Event arrived_{this, &Call::OnArrived};
  Event read_{this, &Call::OnRead};
  Event written_{this, &Call::OnWritten};
  Event finished_{this, &Call::OnFinished};
  Event closed_{this, &Call::OnClosed};

  // Set by the dispatcher's thread.
  std::vector<std::string> certificate_names_;
  Admission::Party party_;
  size_t reader_ = 0;
  std::atomic<bool> is_closed_ = false;
  bool is_finished_ = false;

  std::mutex mutex_;
  std::list<Exchange> unread_;  // At most one, which is being read into.
  std::list<Exchange> exchanges_;
  size_t bytes_ = 0;
  size_t working_ = 0;
  bool waits_for_turn_ = false;
  bool input_ended_ = false;
  bool writing_ = false;
  bool finishing_ = false;
  std::optional<grpc::Status> end_;
  // The answer counts against its caller's share until it has left.
  Admission::Ticket unsent_;
};

RpcDispatcher::RpcDispatcher(Runtime runtime, grpc::ServerBuilder& builder,
                             std::vector<RpcMethod> methods, Screen screen,
                             size_t reads_at_once)
    : runtime_(runtime),
      screen_(std::move(screen)),
      queue_(builder.AddCompletionQueue(/*is_frequently_polled=*/false)),
      turns_(reads_at_once) {
  for (RpcMethod& method : methods) {
    const auto& description = Describe(method);
    const std::string_view name = description.name();
    const std::string_view service_name = description.service()->full_name();
    auto& service = services_[service_name];
    if (service == nullptr) {
      service = std::make_unique<Service>();
      builder.RegisterService(service.get());
    }
    Route& route = *routes_.emplace_back(std::make_unique<Route>(
        std::move(method), name, Format("/{}/{}", service_name, name),
        description.client_streaming(), *service,
        runtime.metrics.Timer("custody_rpc_duration_seconds",
                              "Time to answer an RPC.",
                              {{"method", std::string(name)}}),
        AnswerCounter(runtime.metrics, name, grpc::Status::OK)));
    route.index = service->Add(route.path);
  }
  // Past these, gRPC would cancel a burst of calls without saying why.
  for (const char* limit : {GRPC_ARG_SERVER_MAX_PENDING_REQUESTS,
                            GRPC_ARG_SERVER_MAX_PENDING_REQUESTS_HARD_LIMIT}) {
    builder.AddChannelArgument(
        limit, static_cast<int>(4 * Admission::kLimits.requests));
  }
}

RpcDispatcher::~RpcDispatcher() = default;

void RpcDispatcher::Listen(const Route& route) {
  ++calls_;
  (new Call(*this, route))->Listen();
}

void RpcDispatcher::Start() {
  for (const auto& route : routes_) {
    for (int i = 0; i < kListenersPerMethod; ++i) Listen(*route);
  }
  thread_ = std::jthread([this] { Run(); });
}

void RpcDispatcher::Run() {
  void* tag = nullptr;
  bool ok = false;
  while (queue_->Next(&tag, &ok)) {
    const auto [call, step] = *static_cast<Call::Event*>(tag);
    (call->*step)(ok);
    if (!call->is_over()) continue;
    delete call;
    // While the server runs, some always listen.
    if (--calls_ == 0) queue_->Shutdown();
  }
}

void RpcDispatcher::Stop() { thread_.join(); }

}  // namespace custody
