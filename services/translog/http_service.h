#ifndef SERVICES_TRANSLOG_HTTP_SERVICE_H_
#define SERVICES_TRANSLOG_HTTP_SERVICE_H_

#include <optional>
#include <string>

#include "core/json/value.h"
#include "platform/http/server.h"
#include "services/translog/local_log.h"

namespace custody {

struct LogHttpOptions {
  json::Value key_document;
  // Appending is open to all without one.
  std::optional<std::string> token;
  bool hash_only = false;
};

// The log's HTTP API (docs/log.md). `log` must outlive its server.
HttpService LogHttpService(LocalLog& log, LogHttpOptions options);

}  // namespace custody

#endif  // SERVICES_TRANSLOG_HTTP_SERVICE_H_
