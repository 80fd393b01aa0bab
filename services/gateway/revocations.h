#ifndef SERVICES_GATEWAY_REVOCATIONS_H_
#define SERVICES_GATEWAY_REVOCATIONS_H_

#include <mutex>
#include <optional>
#include <string>
#include <unordered_set>

#include "core/base/result.h"
#include "core/crypto/hash.h"
#include "core/grant/grant.h"
#include "platform/clock/clock.h"
#include "platform/files/watched_file.h"

namespace custody {

// The list of revoked grants, re-read whenever its file changes. A file that
// was never there is an empty list; one that disappears revokes what it last
// did. Thread-safe.
class Revocations {
 public:
  Revocations(FileSystem& files, const Clock& clock,
              const std::optional<std::string>& path);

  // Fails unless the grant may be used at `now`. The message reads on from "the
  // grant", as in "has expired".
  Status CheckGrant(const VerifiedGrant& grant, Instant now);

  bool ListsAny();

 private:
  Status CheckList(const VerifiedGrant& grant);
  // Needs `mutex_`.
  void Refresh();
  Status Load(const Result<std::string>& content);

  std::mutex mutex_;
  std::optional<WatchedFile> file_;
  Status readable_;
  std::unordered_set<Hash> revoked_;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_REVOCATIONS_H_
