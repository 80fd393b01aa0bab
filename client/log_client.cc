#include "client/log_client.h"

#include <thread>

#include "core/json/parse.h"
#include "core/merkle/key_document.h"
#include "core/merkle/proof.h"
#include "core/merkle/tenancy.h"
#include "core/text/unicode.h"
#include "platform/files/files.h"
#include "platform/http/client.h"

namespace custody {
namespace {

Result<json::Value> ReadAnswer(const HttpResponse& response) {
  if (response.ok()) return json::Parse(response.body);
  const json::Value body = json::Parse(response.body).value_or(nullptr);
  const bool redirect = response.status / 100 == 3;
  return Fail(
      response.status == 404 ? ErrorCode::kNotFound : ErrorCode::kUnavailable,
      "HTTP {} {}", response.status,
      redirect ? "is a redirect, which is not followed; give the final address"
               : Printable(body["error"].text().substr(0, 200)));
}

Result<KeySet> FetchKeys(const Url& server, std::string_view path) {
  const std::string url = server.origin + std::string(path);
  ASSIGN_OR_RETURN(const json::Value document, JsonFetcher().Get(url));
  return InContext(url, ReadKeyDocument(document));
}

}  // namespace

Result<json::Value> JsonFetcher::Get(const std::string& url,
                                     std::optional<std::string> token) {
  constexpr int kAttempts = 4;
  HttpCall call{.url = url,
                .timeout = timeout_,
                .repeatable = true,
                .max_response_bytes = size_t{64} << 20};
  if (token) call.headers.Set("authorization", "Bearer " + *std::move(token));
  Result<HttpResponse> response = client_.Fetch(call);
  for (int attempt = 1;
       attempt < kAttempts && response && response->status == 429; ++attempt) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    response = client_.Fetch(call);
  }
  if (response && response->status == 401 &&
      call.headers.Find("authorization")) {
    return Fail(ErrorCode::kUnavailable, "the log refused the token for {}",
                url);
  }
  Result<json::Value> answer = InContext(url, response.and_then(ReadAnswer));
  if (!answer && answer.error().code != ErrorCode::kNotFound) {
    answer.error().code = ErrorCode::kUnavailable;
  }
  return answer;
}

Result<KeySet> FetchLogKeys(const Url& log) {
  return FetchKeys(log, kLogKeysPath);
}

// A witness is a directory of static files, which may be served under a path.
Result<KeySet> FetchWitnessKeys(const Url& witness) {
  return FetchKeys({.origin = witness.Under("")}, kWitnessKeysPath.substr(1));
}

Result<std::vector<Hash>> FetchConsistency(const Url& log, uint64_t old_size,
                                           uint64_t new_size) {
  const std::string url =
      log.Under(Format("consistency?old={}&new={}", old_size, new_size));
  ASSIGN_OR_RETURN(const json::Value answer, JsonFetcher().Get(url));
  return InContext(url, ReadHashes(answer["hashes"]));
}

Result<Envelope> FetchWitnessedHead(const Url& witness,
                                    const std::string& tenant) {
  const std::string url = witness.Under(tenant + "/latest.json");
  ASSIGN_OR_RETURN(const json::Value record, JsonFetcher().Get(url));
  return InContext(url, Envelope::FromJson(record["envelope"]));
}

std::string TenantOf(const Url& log) {
  std::string_view path = log.path;
  if (path.ends_with('/')) path.remove_suffix(1);
  return NameOf(ParentOf(path)) == "t" ? NameOf(path)
                                       : std::string(kDefaultTenant);
}

}  // namespace custody
