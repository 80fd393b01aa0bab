#ifndef SERVICES_APPROVALS_REQUESTS_STORE_H_
#define SERVICES_APPROVALS_REQUESTS_STORE_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/approval/statement.h"
#include "platform/async/group_commit.h"
#include "platform/runtime/runtime.h"
#include "services/approvals/requests/request.h"

namespace custody {

// A directory with a file for each distinct call (docs/formats.md), which the
// processes of one machine may share. Thread-safe.
class RequestStore {
 public:
  // Edits a call's record, which is blank if there is none yet, and says
  // whether it did.
  using Edit = std::function<Result<bool>(Request&)>;

  static Result<std::unique_ptr<RequestStore>> Open(
      Runtime runtime, const std::string& directory);

  RequestStore(Runtime runtime, std::string directory, std::string secret,
               std::unique_ptr<File> lock);

  // Keyed, so that neither it nor a request's id confirms a guess of the call.
  std::string KeyOf(const CallBinding& call) const;
  static std::string NewRequestId(const std::string& key);
  static std::string KeyIn(std::string_view request_id);

  Result<Request> Read(const std::string& key) const;

  // Runs `edit` with other writers kept out. Success means that its change
  // survives power loss.
  Task<Status> Change(std::string key, Edit edit);

  // The calls that may have an open request: all, or one agent's.
  Result<std::vector<std::string>> OpenKeys() const;
  Result<std::vector<std::string>> OpenKeysOf(std::string_view agent) const;
  // Those whose request ended within about a day.
  Result<std::vector<std::string>> RecentKeys() const;

  // Differs after any change.
  std::string Version() const;

  // Removes old records, and whatever a crash left behind.
  Task<Status> Tidy();

 private:
  struct Step {
    std::function<Status()> work;
    Status outcome;
  };

  Task<Status> Exclusively(std::function<Status()> work);
  void RunBatch(std::span<Step* const> batch);
  Status Apply(const std::string& key, const Edit& edit);
  Status Mark(const std::string& directory, const std::string& key);
  Status RemoveOlder(const std::string& directory, Duration age,
                     const std::function<bool(const std::string&)>& is_ours);
  std::string PathOf(const std::string& key) const;
  std::string OpenDirectory(std::string_view agent) const;

  FileSystem& files_;
  const Clock& clock_;
  const std::string directory_;
  const std::string secret_;
  const std::unique_ptr<File> lock_;
  GroupCommit<Step> steps_;
};

}  // namespace custody

#endif  // SERVICES_APPROVALS_REQUESTS_STORE_H_
