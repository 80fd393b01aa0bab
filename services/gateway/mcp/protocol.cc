#include "services/gateway/mcp/protocol.h"

#include <utility>

#include "core/base/format.h"
#include "core/base/version.h"
#include "core/json/parse.h"
#include "core/json/write.h"

namespace custody::mcp {
namespace {

std::string Response(json::Value id, std::string_view kind, json::Value body) {
  return json::Compact(json::Object()
                           .Set("jsonrpc", "2.0")
                           .Set("id", std::move(id))
                           .Set(kind, std::move(body)));
}

}  // namespace

json::Value Implementation() {
  return json::Object()
      .Set("name", "agent-custody-gateway")
      .Set("version", kVersion);
}

json::Object TextResult(std::string text) {
  json::Array content;
  content.emplace_back(
      json::Object().Set("type", "text").Set("text", std::move(text)));
  return json::Object().Set("content", std::move(content));
}

std::string ResultMessage(json::Value id, json::Value result) {
  return Response(std::move(id), "result", std::move(result));
}

std::string ErrorMessage(json::Value id, RpcError code, std::string_view text,
                         json::Value data) {
  json::Object error =
      json::Object().Set("code", std::to_underlying(code)).Set("message", text);
  if (!data.is_null()) error.Set("data", std::move(data));
  return Response(std::move(id), "error", std::move(error));
}

std::string NotificationMessage(std::string_view method, json::Object params) {
  json::Object message =
      json::Object().Set("jsonrpc", "2.0").Set("method", method);
  if (!params.empty()) message.Set("params", std::move(params));
  return json::Compact(std::move(message));
}

void IdScanner::Feed(std::string_view piece) {
  constexpr size_t kLongestIdMember = 1024;
  for (const char c : piece) {
    if (in_string_) {
      in_string_ = escaped_ || c != '"';
      escaped_ = !escaped_ && c == '\\';
    } else if (c == '"') {
      in_string_ = true;
    } else if (c == '{' || c == '[') {
      if (++depth_ == 1) continue;
    } else if (c == ',' || c == '}' || c == ']') {
      const bool top_level = depth_ == 1;
      if (c != ',') --depth_;
      if (top_level) {
        EndMember();
        continue;
      }
    } else if (c == ' ' || c == '\t' || c == '\r' || c == '\n') {
      continue;
    }
    if (member_.size() < kLongestIdMember) member_ += c;
  }
}

void IdScanner::EndMember() {
  if (member_.starts_with(R"("id":)")) id_member_ = member_;
  if (member_.starts_with(R"("method":)")) has_method_ = true;
  member_.clear();
}

json::Value IdScanner::id() const {
  return json::Parse(Format("{{{}}}", id_member_)).value_or(nullptr).Take("id");
}

}  // namespace custody::mcp
