// A witness countersigns a log's checkpoints for as long as they form one
// history, and publishes them as static files (docs/monitoring.md).

#ifndef CLIENT_MONITOR_WITNESS_H_
#define CLIENT_MONITOR_WITNESS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/monitor/log_reader.h"
#include "core/crypto/private_key.h"
#include "platform/clock/clock.h"
#include "platform/files/file_system.h"

namespace custody {

struct WitnessOptions {
  Url log;
  // Without it, the log's own head is what gets countersigned.
  std::optional<Url> checkpoints;
  std::string out_dir;
  // Without any, the first key that it sees is pinned.
  std::vector<std::string> log_keyids;
};

struct Testimony {
  enum class Kind : uint8_t {
    kCountersigned,
    kUnchanged,
    kNothingYet,
    kUnavailable,
    kRefused
  };
  Kind kind;
  std::string detail;  // The size, or the reason.

  bool ok() const { return kind <= Kind::kNothingYet; }
  std::string ToString() const;
};

class Witness {
 public:
  // Fails if another witness is using the directory.
  static Result<std::unique_ptr<Witness>> Open(FileSystem& files,
                                               const Clock& clock,
                                               PrivateKey key,
                                               WitnessOptions options);
  Witness(FileSystem& files, const Clock& clock, PrivateKey key,
          WitnessOptions options)
      : files_(files),
        clock_(clock),
        key_(std::move(key)),
        options_(std::move(options)) {}

  // One cycle. A refusal raises an alarm and keeps the old state.
  Testimony Watch(const std::string& tenant);

 private:
  // Fails with kFailedPrecondition to refuse `evidence`, which it sets.
  Result<Testimony> Examine(const std::string& tenant, json::Value& evidence);
  Result<json::Value> FetchCheckpoint(const LogReader& log,
                                      const std::string& tenant);
  Result<std::optional<Remembered>> Recall(const std::string& tenant);
  // For a checkpoint that fits the history. `live` is the verdict on its key.
  Result<Testimony> Attest(const std::string& tenant,
                           const SeenHead& checkpoint, bool is_known,
                           const Status& live);
  Status Countersign(const std::string& tenant, const SeenHead& checkpoint);
  Status RaiseAlarm(const std::string& tenant, const std::string& reason,
                    const json::Value& evidence);
  std::string PathOf(const std::string& tenant, std::string_view name) const;

  FileSystem& files_;
  const Clock& clock_;
  const PrivateKey key_;
  const WitnessOptions options_;
  std::unique_ptr<File> lock_;
  JsonFetcher fetcher_;
};

}  // namespace custody

#endif  // CLIENT_MONITOR_WITNESS_H_
