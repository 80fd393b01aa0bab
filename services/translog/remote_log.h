#ifndef SERVICES_TRANSLOG_REMOTE_LOG_H_
#define SERVICES_TRANSLOG_REMOTE_LOG_H_

#include <memory>
#include <optional>
#include <string>

#include "core/base/result.h"
#include "core/crypto/public_key.h"
#include "platform/config/endpoint.h"
#include "platform/runtime/runtime.h"
#include "services/translog/log.h"

namespace custody {

struct RemoteLogOptions {
  Endpoint endpoint;
  LogKeys keys;
  std::optional<std::string> log_id;
  // Send hashes only, so that receipts never leave this machine.
  bool hash_only = false;
  std::optional<std::string> tenant;
  std::optional<std::string> token;
};

// A client of custody-translog. It accepts an answer only if one of the pinned
// keys signed the head, the head names `log_id`, and the proof holds.
Result<std::unique_ptr<Log>> ConnectToLog(Runtime runtime,
                                          RemoteLogOptions options);

}  // namespace custody

#endif  // SERVICES_TRANSLOG_REMOTE_LOG_H_
