#include "services/translog/http_log.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/base/digits.h"
#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/merkle/key_document.h"
#include "services/translog/answer_checker.h"
#include "services/translog/http_api.h"

namespace custody {
namespace {

std::string AppendBody(const std::vector<Leaf>& leaves, bool by_hash) {
  const auto entry = [&](const Leaf& leaf) {
    return leaf.content && !by_hash &&
                   leaf.content->size() < kMaxAppendBodyBytes
               ? json::Object().Set("leaf", *leaf.content)
               : json::Object().Set("leafHash", leaf.hash.Hex());
  };
  json::Object body = entry(leaves.back());
  json::Array before;
  for (size_t i = 0; i + 1 < leaves.size(); ++i) {
    before.emplace_back(entry(leaves[i]));
  }
  if (!before.empty()) body.Set("before", std::move(before));
  return json::Compact(std::move(body));
}

// Nothing if the log asks for longer than a call can wait, as for a spent
// quota.
std::optional<Duration> PauseAfter(int attempt,
                                   const Result<HttpResponse>& response) {
  const auto asked =
      response ? ParseDigits<uint32_t>(
                     response->headers.Find("retry-after").value_or(""))
               : std::nullopt;
  if (asked > 60) return std::nullopt;
  return asked ? std::chrono::seconds(std::min(*asked, 5U))
               : Duration(200) * attempt;
}

Result<json::Value> ReadAnswer(const Result<HttpResponse>& response) {
  if (!response) {
    return Fail(ErrorCode::kUnavailable, "the log: {}",
                response.error().message);
  }
  auto body = InContext("the log's answer", json::Parse(response->body));
  if (response->ok()) return body;
  const std::string why(body.value_or(nullptr)["error"].text().substr(0, 200));
  const ErrorCode code = response->status != 404 ? ErrorCode::kUnavailable
                         : why == kNoSuchLeaf ? ErrorCode::kNotFound
                                              : ErrorCode::kFailedPrecondition;
  return Fail(code, "the log answered {}: {}", response->status, why);
}

class HttpLog final : public Log {
 public:
  HttpLog(EventLoop& loop, HttpLogOptions options)
      : loop_(loop),
        options_(std::move(options)),
        checker_(options_.keys, options_.log_id),
        client_(options_.remote.ca_file) {}

  Task<Result<LogProof>> Append(std::vector<Leaf> leaves) override {
    CO_RETURN_IF_ERROR(CheckLeafCount(leaves.size()));
    std::string body = AppendBody(leaves, options_.hash_only);
    if (body.size() > kMaxAppendBodyBytes) body = AppendBody(leaves, true);
    HttpCall call{.method = "POST",
                  .url = options_.remote.url.Under("append"),
                  .body = std::move(body)};
    co_return co_await AskForProof(std::move(call), leaves.back().hash);
  }

  Task<Result<LogProof>> Prove(Hash leaf) override {
    return AskForProof(
        {.url = options_.remote.url.Under("inclusion?leafHash=" + leaf.Hex())},
        leaf);
  }

  Task<Status> CheckHead() override {
    CO_RETURN_IF_ERROR(co_await PinKeys());
    HttpCall call{.url = options_.remote.url.Under("head"),
                  .headers = options_.remote.headers};
    CO_ASSIGN_OR_RETURN(const json::Value answer,
                        co_await Ask(std::move(call)));
    CO_RETURN_IF_ERROR(
        InContext("the log's tree head",
                  checker_.CheckHead(json::Compact(answer["treeHead"]))));
    co_return Status();
  }

  // A log has both of the further routes, or neither.
  Task<bool> DropsLeadingLeaves() override {
    co_return FailedWith(co_await Prove(Hash()),
                         ErrorCode::kFailedPrecondition);
  }

  LeafArchive* archive() override { return nullptr; }

 private:
  Task<Result<json::Value>> Ask(HttpCall call) {
    constexpr int kAttempts = 3;
    call.timeout = options_.timeout;
    call.repeatable = true;
    for (int attempt = 1;; ++attempt) {
      const auto response = co_await Exchange(client_, call);
      const bool passing =
          !response || response->status == 429 || response->status >= 500;
      const std::optional<Duration> pause = PauseAfter(attempt, response);
      if (!passing || !pause || attempt == kAttempts) {
        co_return ReadAnswer(response);
      }
      co_await loop_.Sleep(*pause);
    }
  }

  Task<Status> PinKeys() {
    if (checker_.HasKeys()) co_return Status();
    HttpCall fetch{.url =
                       options_.remote.url.origin + std::string(kLogKeysPath)};
    CO_ASSIGN_OR_RETURN(const json::Value document,
                        co_await Ask(std::move(fetch)));
    CO_ASSIGN_OR_RETURN(KeySet keys, ReadKeyDocument(document));
    checker_.PinKeys(std::move(keys));
    co_return Status();
  }

  Task<Result<LogProof>> AskForProof(HttpCall call, Hash leaf) {
    CO_RETURN_IF_ERROR(co_await PinKeys());
    call.headers = options_.remote.headers;
    if (call.body) call.headers.Set("content-type", "application/json");
    CO_ASSIGN_OR_RETURN(const json::Value answer,
                        co_await Ask(std::move(call)));
    CO_ASSIGN_OR_RETURN(InclusionProof inclusion,
                        InContext("the log's proof", InclusionProof::FromJson(
                                                         answer["inclusion"])));
    co_return checker_.Check(json::Compact(answer["treeHead"]),
                             std::move(inclusion), leaf);
  }

  EventLoop& loop_;
  const HttpLogOptions options_;
  AnswerChecker checker_;
  HttpClient client_;
};

}  // namespace

std::unique_ptr<Log> ConnectToHttpLog(Runtime runtime, HttpLogOptions options) {
  return std::make_unique<HttpLog>(runtime.loop, std::move(options));
}

}  // namespace custody
