#ifndef SERVICES_TRANSLOG_LOG_STORE_H_
#define SERVICES_TRANSLOG_LOG_STORE_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/crypto/hash.h"
#include "core/merkle/leaf.h"
#include "core/merkle/tree.h"
#include "platform/files/file_system.h"

namespace custody {

// Where a log's leaves and tree are kept. Not thread-safe.
class LogStore : public TreeNodes {
 public:
  using LeafGroup = std::span<const Leaf>;

  // Runs `work` with other processes kept out and their leaves read in. The
  // other methods are for use inside it.
  virtual Status Exclusively(const std::function<Status()>& work) = 0;

  // Adds the groups, each all or none even across power loss.
  virtual Status Add(const std::vector<LeafGroup>& groups) = 0;
  // Makes every leaf durable, whoever added it. After either of these two
  // fails, the store must not be used again.
  virtual Status Sync() = 0;

  // The index of the first leaf with this hash.
  virtual Result<std::optional<uint64_t>> Find(const Hash& leaf) const = 0;

  // `end` must be at most size().
  virtual Status Scan(uint64_t begin, uint64_t end,
                      const std::function<void(Leaf)>& visit) = 0;
};

// While this file exists, the store at `path` holds only a part of its history.
inline std::string ImportMarkOf(std::string path) {
  while (path.ends_with('/')) path.pop_back();
  return path + "+importing";
}

enum class OpenFor : bool { kUse, kImport };

inline Status CheckWhole(FileSystem& files, const std::string& path,
                         OpenFor purpose) {
  if (purpose == OpenFor::kImport || !files.Stamp(ImportMarkOf(path))) {
    return {};
  }
  return Fail(
      "an import into {} did not finish, so it would sign a second history; "
      "run the import again",
      path);
}

}  // namespace custody

#endif  // SERVICES_TRANSLOG_LOG_STORE_H_
