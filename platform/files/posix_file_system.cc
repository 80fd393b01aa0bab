#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <utility>

#include "platform/files/file_system.h"

namespace custody {
namespace {

std::unexpected<Error> Failure(std::string_view action, std::string_view path,
                               int error = errno) {
  const ErrorCode code = error == ENOENT   ? ErrorCode::kNotFound
                         : error == EEXIST ? ErrorCode::kAlreadyExists
                                           : ErrorCode::kUnavailable;
  return Fail(code, "cannot {} {}: {}", action, path,
              std::generic_category().message(error));
}

Status Outcome(int64_t result, std::string_view action, std::string_view path) {
  if (result < 0) return Failure(action, path);
  return {};
}

FileStamp ToStamp(const struct stat& info) {
  return {.kind = S_ISREG(info.st_mode)   ? FileKind::kRegular
                  : S_ISDIR(info.st_mode) ? FileKind::kDirectory
                                          : FileKind::kOther,
          .device = info.st_dev,
          .inode = info.st_ino,
          .size = static_cast<uint64_t>(info.st_size),
          .changed = std::chrono::sys_seconds(
                         std::chrono::seconds(info.st_ctim.tv_sec)) +
                     std::chrono::nanoseconds(info.st_ctim.tv_nsec)};
}

class PosixFile final : public File {
 public:
  static Result<std::unique_ptr<PosixFile>> Open(const std::string& path,
                                                 int flags, mode_t mode = 0) {
    const int fd =
        TEMP_FAILURE_RETRY(open(path.c_str(), flags | O_CLOEXEC, mode));
    if (fd < 0) return Failure((flags & O_EXCL) != 0 ? "create" : "open", path);
    return std::make_unique<PosixFile>(fd, path);
  }

  PosixFile(int fd, std::string path) : fd_(fd), path_(std::move(path)) {}
  PosixFile(const PosixFile&) = delete;
  PosixFile& operator=(const PosixFile&) = delete;
  ~PosixFile() override { close(fd_); }

  Result<size_t> Read(std::span<char> buffer) override {
    const ssize_t count =
        TEMP_FAILURE_RETRY(read(fd_, buffer.data(), buffer.size()));
    if (count < 0) return Failure("read", path_);
    return count;
  }

  Status Seek(uint64_t offset) override {
    return Outcome(lseek(fd_, static_cast<off_t>(offset), SEEK_SET), "seek in",
                   path_);
  }

  Status Append(std::string_view data) override {
    while (!data.empty()) {
      const ssize_t count =
          TEMP_FAILURE_RETRY(write(fd_, data.data(), data.size()));
      if (count < 0) return Failure("write", path_);
      data.remove_prefix(count);
    }
    return {};
  }

  Status Truncate(uint64_t size) override {
    return Outcome(ftruncate(fd_, static_cast<off_t>(size)), "truncate", path_);
  }

  Status StartSync() override {
    return Outcome(sync_file_range(fd_, 0, 0, SYNC_FILE_RANGE_WRITE), "write",
                   path_);
  }
  Status Sync() override { return Outcome(fdatasync(fd_), "sync", path_); }
  Status SyncWithMetadata() override {
    return Outcome(fsync(fd_), "sync", path_);
  }
  Status SyncVolume() {
    return Outcome(syncfs(fd_), "sync the volume of", path_);
  }

  Result<FileStamp> Stamp() override {
    struct stat info{};
    if (fstat(fd_, &info) < 0) return Failure("examine", path_);
    return ToStamp(info);
  }

  // A read lease is refused while there is a writer. One that opens the file
  // during ours makes the kernel send a signal, so choose one that is ignored.
  std::optional<bool> HasWriters() override {
    fcntl(fd_, F_SETSIG, SIGURG);
    if (fcntl(fd_, F_SETLEASE, F_RDLCK) != 0) {
      return errno == EAGAIN ? std::optional(true) : std::nullopt;
    }
    fcntl(fd_, F_SETLEASE, F_UNLCK);
    return false;
  }

  Status Lock() override {
    return Outcome(TEMP_FAILURE_RETRY(flock(fd_, LOCK_EX)), "lock", path_);
  }

  Result<bool> TryLock() override {
    if (flock(fd_, LOCK_EX | LOCK_NB) == 0) return true;
    if (errno == EWOULDBLOCK) return false;
    return Failure("lock", path_);
  }

  void Unlock() override { flock(fd_, LOCK_UN); }

 private:
  const int fd_;
  const std::string path_;
};

class PosixFileSystem final : public FileSystem {
 public:
  Result<std::unique_ptr<File>> Open(const std::string& path, OpenMode mode,
                                     Access access) override {
    int flags =
        mode == OpenMode::kRead ? O_RDONLY : O_RDWR | O_APPEND | O_CREAT;
    if (mode == OpenMode::kCreateNew) flags |= O_EXCL;
    return PosixFile::Open(path, flags,
                           access == Access::kOwnerOnly ? 0600 : 0666);
  }

  Result<FileStamp> Stamp(const std::string& path) override {
    struct stat info{};
    if (stat(path.c_str(), &info) < 0) return Failure("find", path);
    return ToStamp(info);
  }

  Result<FileKind> KindOf(const std::string& path) override {
    struct stat info{};
    if (lstat(path.c_str(), &info) < 0) return Failure("find", path);
    return ToStamp(info).kind;
  }

  Result<std::vector<DirectoryEntry>> List(const std::string& path) override {
    std::vector<DirectoryEntry> entries;
    std::error_code error;
    for (std::filesystem::directory_iterator it(path, error), end;
         !error && it != end; it.increment(error)) {
      // An entry that has vanished since it was listed counts as kOther.
      std::error_code ignored;
      const FileKind kind = it->is_symlink(ignored)        ? FileKind::kOther
                            : it->is_regular_file(ignored) ? FileKind::kRegular
                            : it->is_directory(ignored) ? FileKind::kDirectory
                                                        : FileKind::kOther;
      entries.emplace_back(it->path().filename(), kind);
    }
    if (error) return Failure("list", path, error.value());
    std::ranges::sort(entries, {}, &DirectoryEntry::name);
    return entries;
  }

  Status MakeDirectory(const std::string& path, Access access) override {
    return Outcome(
        mkdir(path.c_str(), access == Access::kOwnerOnly ? 0700 : 0777),
        "create directory", path);
  }

  Status Link(const std::string& from, const std::string& to) override {
    return Outcome(link(from.c_str(), to.c_str()), "create", to);
  }

  Status Rename(const std::string& from, const std::string& to) override {
    return Outcome(std::rename(from.c_str(), to.c_str()), "write", to);
  }

  Status CopyOwnerAndMode(const std::string& from,
                          const std::string& to) override {
    struct stat info{};
    RETURN_IF_ERROR(Outcome(stat(from.c_str(), &info), "find", from));
    RETURN_IF_ERROR(Outcome(chown(to.c_str(), info.st_uid, info.st_gid),
                            "keep the owner of", from));
    return Outcome(chmod(to.c_str(), info.st_mode & ALLPERMS),
                   "keep the mode of", from);
  }

  Status Remove(const std::string& path) override {
    return Outcome(std::remove(path.c_str()), "remove", path);
  }

  Status SyncDirectory(const std::string& path) override {
    ASSIGN_OR_RETURN(const auto directory, PosixFile::Open(path, O_DIRECTORY));
    return directory->SyncWithMetadata();
  }

  Status SyncVolume(const std::string& path) override {
    ASSIGN_OR_RETURN(const auto directory, PosixFile::Open(path, O_DIRECTORY));
    return directory->SyncVolume();
  }
};

}  // namespace

FileSystem& RealFileSystem() {
  static FileSystem& files = *new PosixFileSystem();
  return files;
}

}  // namespace custody
