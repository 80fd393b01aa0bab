#include "services/translog/http_service.h"

#include <memory>
#include <utility>
#include <vector>

#include "core/base/digits.h"
#include "core/json/parse.h"
#include "core/merkle/key_document.h"
#include "core/text/utf8.h"
#include "services/translog/http_api.h"

namespace custody {
namespace {

HttpResponse Refusal(int status, std::string_view why) {
  return HttpResponse::Json(status, json::Object().Set("error", why));
}

json::Value ProofJson(const LogProof& proof) {
  return json::Object()
      .Set("inclusion", proof.inclusion.ToJson())
      .Set("treeHead", proof.head->envelope);
}

Result<Hash> ReadLeafHash(std::string_view hex) {
  if (const auto hash = Hash::FromHex(hex)) return *hash;
  return Fail("leafHash must be 64 lowercase hex characters");
}

std::optional<uint64_t> SizeParameter(const HttpRequest& request,
                                      std::string_view name,
                                      uint64_t fallback) {
  const auto text = request.Parameter(name);
  return text ? ParseDigits<uint64_t>(*text) : fallback;
}

class Routes {
 public:
  Routes(LocalLog& log, LogHttpOptions options)
      : log_(log), options_(std::move(options)) {}

  HttpService::Routing Route(const HttpRequest& request) {
    if (request.method == "POST" && request.path == "/append") {
      if (const auto refusal = RefuseAppend(request)) {
        return std::unexpected(*refusal);
      }
      return Serve(&Routes::Append);
    }
    if (request.method == "GET") {
      if (request.path == "/head") return Serve(&Routes::Head);
      if (request.path == "/root") return Serve(&Routes::Root);
      if (request.path == "/consistency") return Serve(&Routes::Consistency);
      if (request.path == "/inclusion") return Serve(&Routes::Inclusion);
      if (request.path == "/health") return std::unexpected(Health());
      if (request.path == kLogKeysPath) return std::unexpected(Keys());
    }
    return std::unexpected(Refusal(
        404, request.path.starts_with("/t/") ? "unknown log" : "not found"));
  }

 private:
  using Method = Task<Result<json::Value>> (Routes::*)(const HttpRequest&);

  std::optional<HttpResponse> RefuseAppend(const HttpRequest& request) const {
    if (!options_.token) {
      // Otherwise any page open in a browser on this machine could append.
      if (!request.headers.Find("origin")) return std::nullopt;
      return Refusal(403,
                     "a web page may not append to a log that has no token");
    }
    const auto token =
        BearerToken(request.headers.Find("authorization").value_or(""));
    if (token && SameSecret(*token, *options_.token)) return std::nullopt;
    return Refusal(401, "unauthorized");
  }

  HttpService::Handler Serve(Method method) {
    return
        [this, method](HttpRequest request, std::shared_ptr<HttpReply> reply) {
          return Answer(method, std::move(request), std::move(reply));
        };
  }

  Task<> Answer(Method method, HttpRequest request,
                std::shared_ptr<HttpReply> reply) {
    const Result<json::Value> answer =
        co_await std::invoke(method, this, request);
    if (answer) {
      reply->Send(HttpResponse::Json(200, *answer));
    } else if (answer.error().code == ErrorCode::kInvalid) {
      reply->Send(Refusal(400, answer.error().message));
    } else if (answer.error().code == ErrorCode::kNotFound) {
      reply->Send(Refusal(404, kNoSuchLeaf));
    } else {
      reply->Send(
          Refusal(500, "the log's store has failed; see its diagnostics"));
    }
  }

  HttpResponse Health() const {
    const bool ok = log_.healthy();
    return HttpResponse::Json(
        ok ? 200 : 503,
        json::Object()
            .Set("ok", ok)
            .Set("keyid", options_.key_document["keys"].items()[0]["keyid"])
            .Set("checkpoints", false));
  }

  HttpResponse Keys() const {
    HttpResponse response = HttpResponse::Json(200, options_.key_document);
    response.headers.Set("cache-control", "public, max-age=300");
    return response;
  }

  Result<Leaf> ReadLeaf(const json::Value& entry) const {
    if (const std::string* hex = entry["leafHash"].string()) {
      ASSIGN_OR_RETURN(const Hash hash, ReadLeafHash(*hex));
      return Leaf{.hash = hash};
    }
    if (options_.hash_only) {
      return Fail(
          "this log accepts leaf hashes only; set \"hashOnly\": true in your "
          "log "
          "config so the receipt never leaves your machine");
    }
    if (entry["leaf"].text().empty()) {
      return Fail("leaf must be a non-empty string, or send leafHash");
    }
    return Leaf::Of(ToUtf8(entry["leaf"].text()));
  }

  Task<Result<json::Value>> Append(const HttpRequest& request) {
    const auto body = json::Parse(request.body);
    if (!body) co_return Fail("body must be JSON {{leaf}} or {{leafHash}}");
    if (body->Has("before") && (*body)["before"].array() == nullptr) {
      co_return Fail("before must be an array of {{leaf}} or {{leafHash}}");
    }
    std::vector<Leaf> leaves;
    for (const json::Value& entry : (*body)["before"].items()) {
      CO_ASSIGN_OR_RETURN(leaves.emplace_back(), ReadLeaf(entry));
    }
    CO_ASSIGN_OR_RETURN(leaves.emplace_back(), ReadLeaf(*body));
    co_return (co_await log_.Append(std::move(leaves))).transform(ProofJson);
  }

  Task<Result<json::Value>> Inclusion(const HttpRequest& request) {
    CO_ASSIGN_OR_RETURN(
        const Hash leaf,
        ReadLeafHash(request.Parameter("leafHash").value_or("")));
    co_return (co_await log_.Prove(leaf)).transform(ProofJson);
  }

  Task<Result<json::Value>> Head(const HttpRequest& /*request*/) {
    CO_ASSIGN_OR_RETURN(const auto head, co_await log_.Head());
    co_return json::Object().Set("treeHead", head->envelope);
  }

  Task<Result<json::Value>> Root(const HttpRequest& request) {
    CO_ASSIGN_OR_RETURN(const auto head, co_await log_.Head());
    const uint64_t most = head->tree.size;
    const auto size = SizeParameter(request, "size", most);
    if (!size || *size > most) {
      co_return Fail("size must be an integer in 0..{}", most);
    }
    CO_ASSIGN_OR_RETURN(const TreeState state, co_await log_.StateAt(*size));
    co_return state.ToJson();
  }

  Task<Result<json::Value>> Consistency(const HttpRequest& request) {
    CO_ASSIGN_OR_RETURN(const auto head, co_await log_.Head());
    const uint64_t most = head->tree.size;
    const auto older = SizeParameter(request, "old", 0);
    const auto newer = SizeParameter(request, "new", most);
    if (!older || !newer || *older > *newer || *newer > most) {
      co_return Fail("old and new must be integers with 0 <= old <= new <= {}",
                     most);
    }
    CO_ASSIGN_OR_RETURN(const auto proof,
                        co_await log_.ProveConsistency(*older, *newer));
    co_return json::Object()
        .Set("oldSize", *older)
        .Set("newSize", *newer)
        .Set("hashes", HashesJson(proof));
  }

  LocalLog& log_;
  const LogHttpOptions options_;
};

}  // namespace

HttpService LogHttpService(LocalLog& log, LogHttpOptions options) {
  return {
      .route = std::bind_front(
          &Routes::Route, std::make_shared<Routes>(log, std::move(options))),
      .refusal = Refusal,
      .max_body_bytes = kMaxAppendBodyBytes,
      .body_too_large =
          Format("append body larger than {} bytes", kMaxAppendBodyBytes)};
}

}  // namespace custody
