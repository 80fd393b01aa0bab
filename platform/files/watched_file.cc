#include "platform/files/watched_file.h"

#include "core/crypto/hash.h"
#include "platform/files/files.h"

namespace custody {

// Half a policy may lack its last forbid. A writer that keeps the file open
// must not hold a change back for ever, though.
bool WatchedFile::MayBeUnfinished(const FileStamp& stamp) {
  const auto age = std::chrono::abs(clock_.Now() - stamp.changed);
  if (!last_seen_ || age > std::chrono::seconds(30)) return false;
  const auto file = files_.Open(path_, OpenMode::kRead, Access::kDefault);
  const bool just_rewritten = stamp != last_read_ &&
                              stamp.IsSameFile(last_read_) &&
                              age < Duration(500);
  return file && (*file)->HasWriters().value_or(just_rewritten);
}

std::optional<Result<std::string>> WatchedFile::PollForChange() {
  const auto stamp = files_.Stamp(path_);
  if (stamp && settled_ == *stamp) return std::nullopt;
  if (stamp && MayBeUnfinished(*stamp)) return std::nullopt;

  // File times are coarse: a second write soon after can leave the same stamp.
  // They tick with the kernel, or every second or two on volumes with no finer.
  const bool whole_seconds =
      stamp && stamp->changed ==
                   std::chrono::floor<std::chrono::seconds>(stamp->changed);
  const bool settled = stamp && clock_.Now() - stamp->changed >
                                    Duration(whole_seconds ? 2000 : 100);
  Result<std::string> content = ReadFile(files_, path_);
  if (last_seen_ && stamp && files_.Stamp(path_) != *stamp) return std::nullopt;
  last_read_ = stamp.value_or(FileStamp());
  settled_ = settled && content ? std::optional(*stamp) : std::nullopt;

  std::string seen =
      content ? Sha256({*content}).Hex() : content.error().message;
  if (seen == last_seen_) return std::nullopt;
  last_seen_ = std::move(seen);
  return content;
}

}  // namespace custody
