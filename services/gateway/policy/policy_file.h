#ifndef SERVICES_GATEWAY_POLICY_POLICY_FILE_H_
#define SERVICES_GATEWAY_POLICY_POLICY_FILE_H_

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "platform/clock/clock.h"
#include "platform/files/watched_file.h"
#include "services/gateway/policy/policy.h"

namespace custody {

inline constexpr std::string_view kNoPermit =
    "the policy has no permit, so it denies every call";

// The policy in force, reloaded when its file changes. A version that cannot be
// read or parsed leaves the last good one in force. Each change is reported
// once, in diagnostics and as a line of `history_path`. Thread-safe.
class PolicyFile {
 public:
  // The first version must parse. `schema` is Cedar's text form, or empty.
  static Result<std::unique_ptr<PolicyFile>> Open(FileSystem& files,
                                                  const Clock& clock,
                                                  const std::string& path,
                                                  std::string history_path,
                                                  std::string schema);

  std::shared_ptr<const Policy> Current();

 private:
  PolicyFile(FileSystem& files, const Clock& clock, const std::string& path,
             std::string history_path, std::string schema);

  Result<std::shared_ptr<const Policy>> Parse(
      const Result<std::string>& content) const;
  void Reload(const Result<std::string>& content);

  FileSystem& files_;
  const Clock& clock_;
  const std::string history_path_;
  const std::string schema_;
  std::mutex mutex_;
  WatchedFile file_;
  std::shared_ptr<const Policy> policy_;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_POLICY_POLICY_FILE_H_
