#include "platform/files/files.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <utility>

#include "core/crypto/encoding.h"
#include "core/crypto/private_key.h"
#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/text/utf8.h"

namespace custody {
namespace {

// A name beside `path` that no other thread or process picks.
std::string TemporaryName(const std::string& path) {
  static const std::string& process = *new std::string(ToHex(RandomBytes(6)));
  static std::atomic<uint64_t> count = 0;
  return Format("{}.{}-{}.tmp", path, process, count++);
}

}  // namespace

std::string JoinPath(std::string_view directory, std::string_view name) {
  if (name.starts_with('/') || directory == ".") return std::string(name);
  return Format("{}{}{}", directory, directory.ends_with('/') ? "" : "/", name);
}

std::string ParentOf(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  const std::string parent = std::filesystem::path(path).parent_path();
  return parent.empty() ? "." : parent;
}

std::string NameOf(std::string_view path) {
  return std::filesystem::path(path).filename();
}

Result<std::string> ReadFile(FileSystem& files, const std::string& path,
                             size_t max_bytes) {
  ASSIGN_OR_RETURN(const auto file,
                   files.Open(path, OpenMode::kRead, Access::kDefault));
  std::string content;
  for (size_t size = 0; size <= max_bytes;) {
    if (size == content.size()) {
      content.resize(
          std::min(max_bytes + 1, std::max<size_t>(16'384, 2 * size)));
    }
    ASSIGN_OR_RETURN(const size_t count,
                     file->Read(std::span(content).subspan(size)));
    if (count == 0) {
      content.resize(size);
      return content;
    }
    size += count;
  }
  return Fail("{} is larger than the limit of {}", path, SizeText(max_bytes));
}

Result<std::string_view> AsUtf8Text(std::string_view content) {
  if (content.starts_with("\xFF\xFE") || content.starts_with("\xFE\xFF")) {
    return Fail("the file is UTF-16; save it as UTF-8");
  }
  return WithoutByteOrderMark(content);
}

Result<std::string> ReadTextFile(FileSystem& files, const std::string& path,
                                 size_t max_bytes) {
  ASSIGN_OR_RETURN(std::string content, ReadFile(files, path, max_bytes));
  ASSIGN_OR_RETURN(const std::string_view text,
                   InContext(path, AsUtf8Text(content)));
  content.erase(0, content.size() - text.size());
  return content;
}

Result<json::Value> ReadJsonFile(FileSystem& files, const std::string& path,
                                 size_t max_bytes) {
  ASSIGN_OR_RETURN(const std::string text,
                   ReadTextFile(files, path, max_bytes));
  return InContext(path, json::Parse(text));
}

Result<std::string> ForEachLine(
    File& file, const std::function<Status(std::string_view)>& visit) {
  std::string buffer(size_t{1} << 16, '\0');
  std::string line;
  while (true) {
    ASSIGN_OR_RETURN(const size_t count, file.Read(buffer));
    if (count == 0) return line;
    std::string_view chunk(buffer.data(), count);
    for (size_t end = chunk.find('\n'); end != std::string_view::npos;
         end = chunk.find('\n')) {
      line += chunk.substr(0, end);
      RETURN_IF_ERROR(visit(line));
      line.clear();
      chunk.remove_prefix(end + 1);
    }
    line += chunk;
    if (line.size() > kMaxLineBytes) {
      return Fail("a line is larger than the limit of {}",
                  SizeText(kMaxLineBytes));
    }
  }
}

namespace {

// Whoever made a name may have died before syncing it. We made none in a
// directory that we cannot read, and no mount point.
Status SyncFoundName(FileSystem& files, const std::string& path,
                     const FileStamp& stamp) {
  const std::string parent = ParentOf(path);
  const auto holder = files.Open(parent, OpenMode::kRead, Access::kDefault)
                          .and_then(&File::Stamp);
  return holder && holder->device == stamp.device ? files.SyncDirectory(parent)
                                                  : Status();
}

}  // namespace

Status CreateDirectories(FileSystem& files, const std::string& path,
                         Access access) {
  const auto stamp = files.Stamp(path);
  if (stamp && stamp->kind == FileKind::kDirectory) {
    return SyncFoundName(files, path, *stamp);
  }
  if (stamp) return Fail("{} is not a directory", path);
  const std::string parent = ParentOf(path);
  if (!FailedWith(stamp, ErrorCode::kNotFound) || parent == path) {
    return std::unexpected(stamp.error());
  }
  RETURN_IF_ERROR(CreateDirectories(files, parent, access));
  // Another process may be creating it too.
  const Status made = files.MakeDirectory(path, access);
  if (!made && !FailedWith(made, ErrorCode::kAlreadyExists)) return made;
  return files.SyncDirectory(parent);
}

Result<Draft> Draft::Create(FileSystem& files, const std::string& stem,
                            Access access) {
  std::string path = TemporaryName(stem);
  ASSIGN_OR_RETURN(auto file, files.Open(path, OpenMode::kCreateNew, access));
  return Draft(files, std::move(path), std::move(file));
}

Draft::~Draft() {
  if (file_ != nullptr) std::ignore = files_.Remove(path_);
}

Status Draft::Replace(const std::string& path, std::string_view content) && {
  RETURN_IF_ERROR(file_->Append(content));
  RETURN_IF_ERROR(files_.Rename(path_, path));
  file_.reset();
  return {};
}

Status Draft::ReplaceDurably(const std::string& path,
                             std::string_view content) && {
  RETURN_IF_ERROR(file_->Append(content));
  RETURN_IF_ERROR(file_->SyncWithMetadata());
  FileSystem& files = files_;
  RETURN_IF_ERROR(std::move(*this).Replace(path, ""));
  return files.SyncDirectory(ParentOf(path));
}

Status Draft::Claim(const std::string& path, std::string_view content) && {
  RETURN_IF_ERROR(file_->Append(content));
  RETURN_IF_ERROR(file_->Sync());
  RETURN_IF_ERROR(files_.Link(path_, path));
  RETURN_IF_ERROR(files_.Remove(path_));
  file_.reset();
  return files_.SyncDirectory(ParentOf(path));
}

Status CreateFile(FileSystem& files, const std::string& path,
                  std::string_view content, Access access) {
  ASSIGN_OR_RETURN(Draft draft, Draft::Create(files, path, access));
  return std::move(draft).Claim(path, content);
}

Status CreateFileIfMissing(FileSystem& files, const std::string& path,
                           std::string_view content, Access access) {
  if (const auto stamp = files.Stamp(path)) {
    return SyncFoundName(files, path, *stamp);
  }
  const Status created = CreateFile(files, path, content, access);
  return FailedWith(created, ErrorCode::kAlreadyExists)
             ? files.SyncDirectory(ParentOf(path))
             : created;
}

Status ReplaceFile(FileSystem& files, const std::string& path,
                   std::string_view content) {
  ASSIGN_OR_RETURN(Draft draft, Draft::Create(files, path));
  return std::move(draft).Replace(path, content);
}

Status ReplaceFileDurably(FileSystem& files, const std::string& path,
                          std::string_view content) {
  ASSIGN_OR_RETURN(Draft draft, Draft::Create(files, path));
  return std::move(draft).ReplaceDurably(path, content);
}

Result<bool> NoteStoreId(FileSystem& files, const std::string& path,
                         std::string_view id) {
  const json::Value note = json::Object().Set("id", id).Set("format", 1);
  RETURN_IF_ERROR(CreateFileIfMissing(files, path, json::Compact(note) + "\n",
                                      Access::kOwnerOnly));
  ASSIGN_OR_RETURN(const json::Value known, ReadJsonFile(files, path));
  return known["id"].text() == id;
}

}  // namespace custody
