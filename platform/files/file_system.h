// The seam between the stores and the disk, where tests cut the power.
//
// Data is durable only after File::Sync, and a name only after SyncDirectory on
// the directory that holds it. An error's message names its path. A missing
// path gives kNotFound, and a taken one kAlreadyExists.

#ifndef PLATFORM_FILES_FILE_SYSTEM_H_
#define PLATFORM_FILES_FILE_SYSTEM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/instant.h"
#include "core/base/result.h"

namespace custody {

enum class FileKind : uint8_t { kRegular, kDirectory, kOther };

// Differs whenever a file has been replaced or, but for the granularity of the
// file system's clock, changed.
struct FileStamp {
  FileKind kind = FileKind::kOther;
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t size = 0;
  std::chrono::sys_time<std::chrono::nanoseconds> changed;

  bool IsSameFile(const FileStamp& other) const {
    return device == other.device && inode == other.inode;
  }
  bool operator==(const FileStamp&) const = default;
};

// An open file. Destroying it releases its lock.
class File {
 public:
  virtual ~File() = default;

  // Reads on from the last read. Returns 0 only at the end.
  virtual Result<size_t> Read(std::span<char> buffer) = 0;
  virtual Status Seek(uint64_t offset) = 0;
  // After an error, any prefix of `data` may have been written.
  virtual Status Append(std::string_view data) = 0;
  virtual Status Truncate(uint64_t size) = 0;
  // Sets the disk to work without waiting for it, which shortens the next Sync.
  virtual Status StartSync() = 0;
  // Makes the content durable.
  virtual Status Sync() = 0;
  // The same, and also the count of links to the file.
  virtual Status SyncWithMetadata() = 0;
  virtual Result<FileStamp> Stamp() = 0;

  // Whether some process has it open for writing, if the kernel will say.
  virtual std::optional<bool> HasWriters() = 0;

  // An exclusive kernel lock, which ends with its holder's process.
  virtual Status Lock() = 0;
  virtual Result<bool> TryLock() = 0;
  virtual void Unlock() = 0;
};

enum class OpenMode : uint8_t {
  kRead,
  kAppend,     // Creates the file if it is missing.
  kCreateNew,  // Fails if the name is taken, even by a symbolic link.
};

enum class Access : bool { kOwnerOnly, kDefault };

struct DirectoryEntry {
  std::string name;
  FileKind kind;  // A symbolic link is kOther.
};

class FileSystem {
 public:
  virtual ~FileSystem() = default;

  // `access` applies if the file is created.
  virtual Result<std::unique_ptr<File>> Open(const std::string& path,
                                             OpenMode mode, Access access) = 0;
  // Follows symbolic links.
  virtual Result<FileStamp> Stamp(const std::string& path) = 0;
  // Does not: a link is kOther.
  virtual Result<FileKind> KindOf(const std::string& path) = 0;

  // Sorted by name.
  virtual Result<std::vector<DirectoryEntry>> List(const std::string& path) = 0;
  virtual Status MakeDirectory(const std::string& path, Access access) = 0;
  // Gives a file a second name, unless that is taken.
  virtual Status Link(const std::string& from, const std::string& to) = 0;
  virtual Status Rename(const std::string& from, const std::string& to) = 0;
  virtual Status CopyOwnerAndMode(const std::string& from,
                                  const std::string& to) = 0;
  // Removes a file or an empty directory.
  virtual Status Remove(const std::string& path) = 0;
  virtual Status SyncDirectory(const std::string& path) = 0;
  // Makes everything durable on the volume that holds this directory.
  virtual Status SyncVolume(const std::string& path) = 0;
};

FileSystem& RealFileSystem();

}  // namespace custody

#endif  // PLATFORM_FILES_FILE_SYSTEM_H_
