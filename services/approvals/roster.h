#ifndef SERVICES_APPROVALS_ROSTER_H_
#define SERVICES_APPROVALS_ROSTER_H_

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/crypto/public_key.h"
#include "platform/files/watched_file.h"
#include "services/approvals/config.h"

namespace custody {

struct Approvers {
  ApproverKeys keys;
  // By keyid: the name of its file, less ".pub".
  std::map<std::string, std::string, std::less<>> names;
};

// Who may approve what, as the config file and the key files say at this very
// moment. Thread-safe.
class Roster {
 public:
  // Every key must be readable now. Later, one that is not stops counting.
  static Result<std::unique_ptr<Roster>> Open(FileSystem& files,
                                              const Clock& clock,
                                              const ApprovalsConfig& config);

  // Those whose signatures count for a call under a grant with these signers.
  std::shared_ptr<const Approvers> For(
      const ApprovalRule& rule,
      std::span<const std::string> grant_signers = {});

  // Those of any rule.
  ApproverKeys Everyone();

 private:
  struct KeyFile {
    WatchedFile file;
    std::optional<PublicKey> key;
  };
  struct List {
    std::vector<std::string> paths;
    std::shared_ptr<const Approvers> approvers;  // Null when it is out of date.
  };

  Roster(FileSystem& files, const Clock& clock, const ApprovalsConfig& config);

  // These need `mutex_`.
  void ReloadLists();
  const std::optional<PublicKey>& ReloadKey(const std::string& path);
  std::shared_ptr<const Approvers> Current(List& list);

  FileSystem& files_;
  const Clock& clock_;
  std::mutex mutex_;
  std::optional<WatchedFile> config_file_;
  List general_;
  std::map<std::string, List, std::less<>> by_tool_;
  std::map<std::string, KeyFile> key_files_;
};

}  // namespace custody

#endif  // SERVICES_APPROVALS_ROSTER_H_
