// An HTTP server that a service calls, as its config names it.

#ifndef PLATFORM_HTTP_REMOTE_H_
#define PLATFORM_HTTP_REMOTE_H_

#include <optional>
#include <string>
#include <string_view>

#include "platform/async/cancellation.h"
#include "platform/async/task.h"
#include "platform/config/config_file.h"
#include "platform/http/client.h"
#include "platform/http/url.h"

namespace custody {

struct HttpRemote {
  Url url;
  // With the credentials, so never to be shown.
  HttpHeaders headers;
  std::optional<std::string> ca_file;

  // Reads the address at `url_key`, `headers`, `headerEnv`, `tokenEnv`,
  // `caFile` and `plainHttp`. Without that last, no credential may cross the
  // network unencrypted.
  static HttpRemote Read(ConfigSection& section, std::string_view url_key);
};

// HttpClient::Start, for a coroutine. Cancelling aborts the request.
Task<Result<HttpResponse>> Exchange(HttpClient& client, HttpCall call,
                                    Cancellation* cancellation = nullptr);

}  // namespace custody

#endif  // PLATFORM_HTTP_REMOTE_H_
