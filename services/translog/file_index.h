// <log file>.index: the hash and place of each leaf, so that start-up need not
// read the log. It is only a cache, so it is never synced, and whatever fails
// its checksum is made again. Use it while the log file is locked.

#ifndef SERVICES_TRANSLOG_FILE_INDEX_H_
#define SERVICES_TRANSLOG_FILE_INDEX_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "core/base/result.h"
#include "core/crypto/hash.h"
#include "platform/files/file_system.h"

namespace custody {

struct LeafPlace {
  Hash hash;
  uint64_t offset;
};

class FileIndex {
 public:
  static constexpr uint64_t kLeavesPerBlock = 1024;

  // It holds nothing for any file but the one with this inode.
  FileIndex(FileSystem& files, const std::string& log_path, uint64_t inode)
      : files_(files), path_(log_path + ".index"), inode_(inode) {}

  // How many leaves it holds, if all of it is sound.
  uint64_t LikelySize() const;

  // Visits the leaves of each sound block in order, and drops the rest.
  Status Load(const std::function<void(const LeafPlace&)>& visit);

  // Adds any whole blocks that it lacks of the first `size` leaves, which must
  // be durable.
  Status Extend(uint64_t size, const std::function<LeafPlace(uint64_t)>& at);

  Status Clear();

 private:
  Hash Checksum(uint64_t block, std::string_view places) const;

  FileSystem& files_;
  const std::string path_;
  const uint64_t inode_;
  uint64_t blocks_ = 0;  // Other processes may have added more.
};

}  // namespace custody

#endif  // SERVICES_TRANSLOG_FILE_INDEX_H_
