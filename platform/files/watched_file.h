#ifndef PLATFORM_FILES_WATCHED_FILE_H_
#define PLATFORM_FILES_WATCHED_FILE_H_

#include <optional>
#include <string>
#include <utility>

#include "core/base/result.h"
#include "platform/clock/clock.h"
#include "platform/files/file_system.h"

namespace custody {

// Notices when a file's content changes, usually for the cost of one stat. Not
// thread-safe.
class WatchedFile {
 public:
  WatchedFile(FileSystem& files, const Clock& clock, std::string path)
      : files_(files), clock_(clock), path_(std::move(path)) {}

  const std::string& path() const { return path_; }

  // Returns the content, or why it cannot be read, if that is not what the last
  // call saw. The first call always returns it; later ones pass over a file
  // that is still being written.
  std::optional<Result<std::string>> PollForChange();

 private:
  bool MayBeUnfinished(const FileStamp& stamp);

  FileSystem& files_;
  const Clock& clock_;
  const std::string path_;
  // Set only while the stamp can be relied on to change with the content.
  std::optional<FileStamp> settled_;
  // A digest of the content, or the error.
  std::optional<std::string> last_seen_;
  FileStamp last_read_;
};

}  // namespace custody

#endif  // PLATFORM_FILES_WATCHED_FILE_H_
