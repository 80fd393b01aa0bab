#include "platform/http/transfer.h"

#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "core/base/digits.h"
#include "core/base/version.h"
#include "platform/http/url.h"

namespace custody {
namespace {

// NOLINTNEXTLINE(google-runtime-int): libcurl's variadic calls need this type.
using CurlNumber = long;

// libcurl's own default is a path on the machine that built it.
const char* SystemAuthorities() {
  static const char* const path = []() -> const char* {
    const char* chosen = std::getenv("SSL_CERT_FILE");
    if (chosen != nullptr && *chosen != '\0') return chosen;
    for (const char* bundle : {"/etc/pki/tls/certs/ca-bundle.crt",
                               "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
      if (access(bundle, R_OK) == 0) return bundle;
    }
    return "/etc/ssl/certs/ca-certificates.crt";
  }();
  return path;
}

}  // namespace

Transfer::Transfer(HttpCall call, HttpClient::Done done,
                   const std::optional<std::string>& ca_file)
    : call_(std::move(call)), done_(std::move(done)) {
  for (const auto& [name, value] : call_.headers.fields()) {
    const std::string line =
        value.empty() ? name + ";" : Format("{}: {}", name, value);
    headers_ = curl_slist_append(headers_, line.c_str());
  }
  headers_ = curl_slist_append(headers_, "Expect:");
  // The parentheses step round the macro, whose checks need a constant option.
  const auto set = [this](CURLoption option, auto value) {
    // NOLINTNEXTLINE(readability-redundant-parentheses)
    (curl_easy_setopt)(handle_, option, value);
  };
  set(CURLOPT_URL, call_.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  // An HTTP/2 server may refuse any stream and expect it again. BeforeSending
  // cannot tell that from a request that was acted on.
  set(CURLOPT_HTTP_VERSION, CurlNumber{CURL_HTTP_VERSION_1_1});
  set(CURLOPT_PATH_AS_IS, CurlNumber{1});
  set(CURLOPT_CUSTOMREQUEST, call_.method.c_str());
  set(CURLOPT_HTTPHEADER, headers_);
  set(CURLOPT_USERAGENT, Format("agent-custody/{}", kVersion).c_str());
  set(CURLOPT_ACCEPT_ENCODING, "");
  set(CURLOPT_NOSIGNAL, CurlNumber{1});
  set(CURLOPT_TCP_KEEPALIVE, CurlNumber{1});
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, CurlNumber{1});
  set(CURLOPT_TIMEOUT_MS, CurlNumber{call_.timeout.count()});
  // Common servers close an idle connection after 5 s. A request that raced
  // with that could not be repeated.
  set(CURLOPT_MAXAGE_CONN, CurlNumber{3});
  if (call_.body) {
    set(CURLOPT_POSTFIELDSIZE_LARGE,
        static_cast<curl_off_t>(call_.body->size()));
    set(CURLOPT_POSTFIELDS, call_.body->data());
  }
  set(CURLOPT_CAINFO, ca_file ? ca_file->c_str() : SystemAuthorities());
  if (Url::Parse(call_.url).value_or(Url()).loopback) set(CURLOPT_PROXY, "");
  set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  set(CURLOPT_CA_CACHE_TIMEOUT, CurlNumber{30});
  set(CURLOPT_PREREQFUNCTION, &BeforeSending);
  set(CURLOPT_PREREQDATA, this);
  set(CURLOPT_HEADERFUNCTION, &OnHeader);
  set(CURLOPT_HEADERDATA, this);
  set(CURLOPT_WRITEFUNCTION, &OnBody);
  set(CURLOPT_WRITEDATA, this);
}

Transfer::~Transfer() {
  curl_easy_cleanup(handle_);
  curl_slist_free_all(headers_);
}

// Left alone, libcurl sends even a POST again if a kept connection closes
// without an answer, although the server may have acted on it. It asks here
// before every attempt, whatever the reason for it.
int Transfer::BeforeSending(void* self, char*, char*, int, int) {
  auto& transfer = *static_cast<Transfer*>(self);
  const HttpCall& call = transfer.call_;
  transfer.too_late_ =
      !transfer.sent_ && call.send_within &&
      std::chrono::floor<Duration>(std::chrono::steady_clock::now() -
                                   transfer.start_) >= *call.send_within;
  if (transfer.too_late_ || (transfer.sent_ && !call.repeatable)) {
    return CURL_PREREQFUNC_ABORT;
  }
  transfer.sent_ = true;
  return CURL_PREREQFUNC_OK;
}

size_t Transfer::OnHeader(char* data, size_t, size_t size, void* self) {
  HttpResponse& response = static_cast<Transfer*>(self)->response_;
  std::string_view line(data, size);
  line = line.substr(0, line.find_last_not_of(" \t\r\n") + 1);
  if (line.starts_with("HTTP/")) {
    const auto status =
        ParseDigits<uint16_t>(line.substr(line.find(' ') + 1, 3));
    response = {.status = status.value_or(0)};
  } else if (const size_t colon = line.find(':');
             colon != std::string_view::npos) {
    response.headers.Add(
        line.substr(0, colon),
        line.substr(
            std::min(line.size(), line.find_first_not_of(" \t", colon + 1))));
  }
  return size;
}

size_t Transfer::OnBody(char* data, size_t, size_t size, void* self) {
  auto& transfer = *static_cast<Transfer*>(self);
  const HttpCall& call = transfer.call_;
  transfer.response_.body.append(data, size);
  transfer.satisfied_ = call.on_data && !call.on_data(transfer.response_);
  transfer.too_large_ =
      transfer.response_.body.size() > call.max_response_bytes;
  return transfer.satisfied_ || transfer.too_large_ ? CURL_WRITEFUNC_ERROR
                                                    : size;
}

Result<HttpResponse> Transfer::Outcome(CURLcode code) {
  if (code == CURLE_OK || satisfied_) return std::move(response_);
  if (too_large_) {
    return Fail(ErrorCode::kOverloaded, "it is over the limit of {} bytes",
                call_.max_response_bytes);
  }
  if (!sent_) {
    return Fail(ErrorCode::kFailedPrecondition, "the request was not sent: {}",
                too_late_ ? "there was no connection in time"
                          : curl_easy_strerror(code));
  }
  if (code == CURLE_OPERATION_TIMEDOUT) {
    return Fail(ErrorCode::kUnavailable, "no answer within {} ms",
                call_.timeout.count());
  }
  return Fail(ErrorCode::kUnavailable, "{}",
              code == CURLE_ABORTED_BY_CALLBACK
                  ? "the connection closed without an answer"
                  : curl_easy_strerror(code));
}

void Transfer::Finish(CURLcode code) { done_(Outcome(code)); }

}  // namespace custody
