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

  // A remote store is across a network. Its transactions are all or none, so it
  // can be used again after any error.
  virtual bool is_remote() const { return false; }

  // Runs `work` with other processes kept out and their leaves read in. The
  // other methods are for use inside it.
  virtual Status Exclusively(const std::function<Status()>& work) = 0;

  // Adds the groups, each all or none even across power loss.
  virtual Status Add(const std::vector<LeafGroup>& groups) = 0;
  // Makes every leaf durable, whoever added it. After either of these two
  // fails, a local store must not be used again.
  virtual Status Sync() = 0;

  // The index of the first leaf with this hash.
  virtual Result<std::optional<uint64_t>> Find(const Hash& leaf) const = 0;

  // These let a store get in one go what Find and Node are about to be asked:
  // for some leaves, some nodes, or the proofs of one leaf. The nodes given to
  // a local store are a run of one level.
  virtual Status FetchIndexes(std::span<const Hash> /*leaves*/) const {
    return {};
  }
  virtual Status FetchNodes(std::span<const NodeId> /*ids*/) const {
    return {};
  }
  Status FetchPathOf(uint64_t leaf_index) const;

  // `end` must be at most size().
  virtual Status Scan(uint64_t begin, uint64_t end,
                      const std::function<void(Leaf)>& visit) = 0;
};

// Says durably whether a store holds only a part of its history, and returns
// what was said before.
using ImportMark = std::function<Result<bool>(bool importing)>;
// For the store at `path`: a file beside it.
ImportMark ImportMarkAt(FileSystem& files, const std::string& path);

enum class OpenFor : bool { kUse, kImport };

Status CheckWhole(FileSystem& files, const std::string& path, OpenFor purpose);
Status ImportUnfinished(std::string_view store);

}  // namespace custody

#endif  // SERVICES_TRANSLOG_LOG_STORE_H_
