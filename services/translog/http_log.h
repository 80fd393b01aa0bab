#ifndef SERVICES_TRANSLOG_HTTP_LOG_H_
#define SERVICES_TRANSLOG_HTTP_LOG_H_

#include <memory>
#include <optional>
#include <string>

#include "core/crypto/public_key.h"
#include "platform/http/remote.h"
#include "platform/runtime/runtime.h"
#include "services/translog/log.h"

namespace custody {

struct HttpLogOptions {
  HttpRemote remote;
  Duration timeout;  // For each attempt.
  // If there are none, those that the log lists at first use are pinned.
  LogKeys keys;
  std::optional<std::string> log_id;
  bool hash_only = false;
};

// A client of a log over HTTP, which checks every answer. It also works with a
// log that has only the basic routes. Such a one keeps just the last leaf of an
// append, may keep it twice after a retry, and makes Prove fail with
// kFailedPrecondition.
std::unique_ptr<Log> ConnectToHttpLog(Runtime runtime, HttpLogOptions options);

}  // namespace custody

#endif  // SERVICES_TRANSLOG_HTTP_LOG_H_
