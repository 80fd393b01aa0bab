#include "services/gateway/serving/mcp_session.h"

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "core/json/write.h"
#include "services/gateway/mcp/headers.h"
#include "services/gateway/serving/mcp_results.h"

namespace custody {
namespace {

using mcp::RpcError;

constexpr size_t kMaxSubscriptions = 64;
constexpr size_t kMaxBatchSize = 64;
// An agent that is further behind than this is sent no progress.
constexpr size_t kMaxUnsentBytes = size_t{256} << 10;

bool IsId(const json::Value& value) {
  return value.string() != nullptr || value.number() != nullptr;
}

McpAnswer Refuse(json::Value id, const McpError& error, int http_status) {
  return {.message = mcp::ErrorMessage(std::move(id), error.code, error.text,
                                       error.data),
          .http_status = http_status};
}

json::Object Tagged(const json::Value& subscription_id) {
  return json::Object().Set(
      "_meta", json::Object().Set(mcp::kSubscriptionKey, subscription_id));
}

}  // namespace

Task<McpAnswer> McpSession::Answer(json::Reading message,
                                   McpExchange exchange) {
  const size_t batch_size = message.value.items().size();
  return takes_batches_ && batch_size > 0 && batch_size <= kMaxBatchSize
             ? AnswerBatch(std::move(message), std::move(exchange))
             : AnswerOne(std::move(message), std::move(exchange));
}

Task<McpAnswer> McpSession::AnswerBatch(json::Reading batch,
                                        McpExchange exchange) {
  const json::Array& items = batch.value.items();
  std::vector<std::optional<McpAnswer>> answers(items.size());
  std::vector<Task<>> tasks;
  for (size_t i = 0; i < items.size(); ++i) {
    McpExchange own = exchange;
    own.control = std::make_shared<CallControl>();
    if (exchange.control != nullptr) {
      own.control->client_has_gone = exchange.control->client_has_gone;
    }
    tasks.push_back(StoreResult(
        AnswerOne({items[i], batch.ambiguity}, std::move(own)), answers[i]));
  }
  co_await AwaitAll(std::move(tasks));
  std::vector<std::string_view> messages;
  for (const std::optional<McpAnswer>& answer : answers) {
    if (!answer.value().message.empty()) messages.push_back(answer->message);
  }
  co_return McpAnswer{
      .message = messages.empty() ? "" : Format("[{}]", Join(messages, ","))};
}

Task<McpAnswer> McpSession::AnswerOne(json::Reading message,
                                      McpExchange exchange) {
  const json::Value& request = message.value;
  const std::string method(request["method"].text());
  if (method.empty() ? request.Has("result") || request.Has("error")
                     : !request.Has("id")) {
    if (method == mcp::kCancelledMethod) {
      OnCancel(request["params"]["requestId"], exchange.order);
    }
    co_return McpAnswer();
  }
  json::Value id = IsId(request["id"]) ? request["id"] : json::Value();
  if (id.is_null() || method.empty() || request["jsonrpc"].text() != "2.0") {
    co_return Refuse(
        std::move(id),
        {RpcError::kInvalidRequest,
         "expected one JSON-RPC 2.0 request, with an id and a method"},
        400);
  }
  const bool stateless = IsStateless(request, exchange.headers);
  if (stateless) {
    const auto valid = CheckStatelessRequest(request, exchange.headers);
    if (!valid) co_return Refuse(std::move(id), valid.error(), 400);
    if (method == mcp::kListenMethod) {
      co_return Subscribe(request, exchange.notify);
    }
  }
  if (exchange.control == nullptr) {
    exchange.control = std::make_shared<CallControl>();
  }
  Outcome outcome;
  if (method == "tools/call") {
    outcome = co_await CallTool(std::move(message), exchange, stateless);
  } else {
    outcome = co_await Dispatch(std::move(message), stateless);
  }
  if (exchange.control->cancellation.cancelled()) co_return McpAnswer();
  if (!outcome) {
    co_return Refuse(std::move(id), outcome.error(),
                     stateless ? outcome.error().StatelessStatus() : 200);
  }
  co_return McpAnswer{
      .message = mcp::ResultMessage(std::move(id), *std::move(outcome))};
}

Task<McpSession::Outcome> McpSession::Dispatch(json::Reading message,
                                               bool stateless) {
  const std::string_view method = message.value["method"].text();
  if (method == "tools/list") {
    if (!message.value["params"]["cursor"].text().empty()) {
      co_return std::unexpected(
          McpError{RpcError::kInvalidParams,
                   "the list has only one page; ask without a cursor"});
    }
    ToolCatalog& catalog = *gateway_.parts().catalog;
    co_await catalog.Refresh(std::chrono::seconds(1));
    json::Object list = ToolListResult(
        catalog.DefinitionsFor(session_->grant().grant()), stateless);
    co_return stateless ? AsStateless(std::move(list)) : std::move(list);
  }
  if (stateless && method == "server/discover") {
    co_return AsStateless(DiscoverResult());
  }
  if (!stateless && method == "ping") co_return json::Object();
  if (!stateless && method == "initialize") {
    json::Value result = InitializeResult(message.value["params"]);
    takes_batches_ = result["protocolVersion"].text() == "2025-03-26";
    initialized_ = true;
    co_return result;
  }
  co_return std::unexpected(
      McpError{RpcError::kMethodNotFound, "Method not found"});
}

Task<McpSession::Outcome> McpSession::CallTool(json::Reading message,
                                               const McpExchange& exchange,
                                               bool stateless) {
  const std::shared_ptr<void> tracked =
      Track(json::Compact(message.value["id"]), exchange);
  if (const json::Value& token =
          message.value["params"]["_meta"]["progressToken"];
      IsId(token)) {
    exchange.control->on_progress = [token, notify = exchange.notify,
                                     unsent_bytes = exchange.unsent_bytes](
                                        json::Object params) {
      if (unsent_bytes() > kMaxUnsentBytes) return;
      params.Take("_meta");
      notify(mcp::NotificationMessage(
          mcp::kProgressMethod, std::move(params).Set("progressToken", token)));
    };
  }
  ToolCall call = ReadToolCall(std::move(message), stateless);
  call.control = exchange.control.get();
  // Only inside the grant, so that the error shows nothing of a hidden tool.
  if (stateless && exchange.headers != nullptr &&
      session_->grant().grant().Covers(call.tool)) {
    const auto tool = gateway_.parts().catalog->Find(call.tool);
    const Status mirrored =
        tool != nullptr ? mcp::CheckArgumentHeaders(*exchange.headers,
                                                    tool->definition, call.args)
                        : Status();
    if (!mirrored) {
      co_return std::unexpected(
          McpError{RpcError::kHeaderMismatch, mirrored.error().message});
    }
  }

  Result<CallAnswer> answer =
      co_await gateway_.Call(*session_, std::move(call));
  if (!answer) {
    const bool malformed = answer.error().code == ErrorCode::kInvalid;
    co_return std::unexpected(
        McpError{malformed ? RpcError::kInvalidParams : RpcError::kInternal,
                 answer.error().message});
  }
  if (answer->protocol_error) {
    co_return std::unexpected(
        McpError{answer->protocol_error->code, answer->RefusalText(),
                 std::move(answer->protocol_error->data)});
  }
  json::Object result = std::move(*answer).ToToolResult();
  co_return stateless ? AsStateless(std::move(result))
                      : AsSessionToolResult(std::move(result));
}

// The call can be cancelled by its id for as long as the result lives.
std::shared_ptr<void> McpSession::Track(std::string id,
                                        const McpExchange& exchange) {
  const std::scoped_lock lock(mutex_);
  // Newest last, and only those that arrived after the call can be for it.
  for (const Cancel& cancel : recent_cancels_) {
    if (cancel.order > exchange.order && cancel.id == id) {
      exchange.control->cancellation.Cancel();
    }
  }
  const auto entry = calls_.emplace(std::move(id), &exchange);
  return {&*entry, [this, entry](void*) {
            const std::scoped_lock ending(mutex_);
            calls_.erase(entry);
          }};
}

void McpSession::OnCancel(const json::Value& id, uint64_t order) {
  constexpr size_t kRemembered = 256;
  constexpr size_t kLongestId = 256;
  std::string key = json::Compact(id);
  const std::scoped_lock lock(mutex_);
  subscriptions_.erase(key);
  const auto [first, last] = calls_.equal_range(key);
  for (const auto& [same_id, call] : std::ranges::subrange(first, last)) {
    if (call->order < order) call->control->cancellation.Cancel();
  }
  if (first != last || key.size() > kLongestId) return;
  recent_cancels_.emplace_back(std::move(key), order);
  if (recent_cancels_.size() > kRemembered) recent_cancels_.pop_front();
}

McpAnswer McpSession::Subscribe(const json::Value& request,
                                const McpSink& sink) {
  const json::Value& id = request["id"];
  const std::scoped_lock lock(mutex_);
  if (closed_ || subscriptions_.size() == kMaxSubscriptions) {
    return Refuse(
        id, {RpcError::kInternal, "no more subscriptions can be opened"}, 200);
  }
  Subscription& subscription =
      subscriptions_[json::Compact(id)] = {.id = id, .sink = sink};
  const bool wants_tools =
      request["params"]["notifications"]["toolsListChanged"].boolean() == true;
  json::Object honoured;
  if (wants_tools) honoured.Set("toolsListChanged", true);
  sink(mcp::NotificationMessage(
      "notifications/subscriptions/acknowledged",
      Tagged(id).Set("notifications", std::move(honoured))));
  if (wants_tools) {
    subscription.watch = gateway_.parts().catalog->WatchTools(
        session_->grant().grant(), [sink, id] {
          sink(mcp::NotificationMessage(mcp::kToolsChangedMethod, Tagged(id)));
        });
  }
  return {.stays_open = true};
}

void McpSession::SendChangesTo(McpSink sink) {
  const std::scoped_lock lock(mutex_);
  if (closed_) return;
  changes_ = gateway_.parts().catalog->WatchTools(
      session_->grant().grant(), [this, sink = std::move(sink)] {
        if (initialized_) {
          sink(mcp::NotificationMessage(mcp::kToolsChangedMethod, {}));
        }
      });
}

void McpSession::Close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  changes_ = nullptr;
  for (Subscription& subscription : subscriptions_ | std::views::values) {
    subscription.watch = nullptr;
    subscription.sink(mcp::ResultMessage(subscription.id,
                                         AsStateless(Tagged(subscription.id))));
  }
  subscriptions_.clear();
}

}  // namespace custody
