#include "platform/http/remote.h"

#include <utility>

#include "platform/config/secret.h"

namespace custody {

HttpRemote HttpRemote::Read(ConfigSection& section, std::string_view url_key) {
  HttpRemote remote{.ca_file = section.OptionalPath("caFile")};
  const auto add = [&](const std::string& key, const std::string& name,
                       Result<std::string> value) {
    if (!value) {
      section.Reject(key, value.error().message);
    } else if (!IsHeaderName(name) || !IsHeaderValue(*value)) {
      section.Reject(key, "gives a character that no HTTP header may hold");
    } else {
      remote.headers.Set(name, *std::move(value));
    }
  };
  if (section.Has("headers")) {
    for (const auto& [name, value] : section.StringMap("headers")) {
      add("headers." + name, name, value);
    }
  }
  bool has_secret = section.Has("headerEnv");
  if (has_secret) {
    for (const auto& [name, variable] : section.StringMap("headerEnv")) {
      add("headerEnv." + name, name, ReadSecret(variable));
    }
  }
  if (const auto variable = section.OptionalString("tokenEnv")) {
    has_secret = true;
    add("tokenEnv", "authorization",
        ReadSecret(*variable).transform(
            [](const std::string& token) { return "Bearer " + token; }));
  }

  const bool plain_http = section.Bool("plainHttp", false);
  auto url = Url::Parse(std::string(section.Raw(url_key).text()));
  if (!url) {
    section.Reject(url_key, url.error().message);
    return remote;
  }
  remote.url = *std::move(url);
  if ((has_secret || remote.headers.Find("authorization")) &&
      !remote.url.IsProtected() && !plain_http) {
    section.Reject(url_key,
                   "would send a credential unencrypted; use https, or set "
                   "plainHttp if the network itself encrypts");
  }
  return remote;
}

Task<Result<HttpResponse>> Exchange(HttpClient& client, HttpCall call,
                                    Cancellation* cancellation) {
  Result<HttpResponse> response;
  co_await Suspend([&](Callback resume) {
    // The coroutine may end as soon as the request has started, so the handler
    // is in place first, and learns the number afterwards.
    const auto start = [&client, &call, &response, &resume] {
      return [&client,
              number = client.Start(std::move(call),
                                    [&response, resume = std::move(resume)](
                                        Result<HttpResponse> outcome) mutable {
                                      response = std::move(outcome);
                                      resume();
                                    })] { client.Abort(number); };
    };
    Cancellation::Guard(cancellation, start);
  });
  if (cancellation != nullptr) cancellation->Release();
  co_return response;
}

}  // namespace custody
