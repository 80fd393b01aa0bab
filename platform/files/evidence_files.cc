#include "platform/files/evidence_files.h"

#include <utility>

#include "core/merkle/leaf.h"
#include "platform/files/files.h"

namespace custody {

Result<PrivateKey> LoadPrivateKey(FileSystem& files, const std::string& path) {
  ASSIGN_OR_RETURN(const std::string pem, ReadTextFile(files, path));
  return InContext(path, PrivateKey::FromPem(pem));
}

Result<PublicKey> LoadPublicKey(FileSystem& files, const std::string& path) {
  ASSIGN_OR_RETURN(const std::string pem, ReadTextFile(files, path));
  return InContext(path, PublicKey::FromPem(pem));
}

Result<Envelope> LoadEnvelope(FileSystem& files, const std::string& path) {
  ASSIGN_OR_RETURN(const json::Value value, ReadJsonFile(files, path));
  return InContext(path, Envelope::FromJson(value));
}

namespace {

// Returns what follows the last line feed.
Result<std::string> ReadLines(FileSystem& files, const std::string& path,
                              LeafReader& reader) {
  ASSIGN_OR_RETURN(const auto file,
                   files.Open(path, OpenMode::kRead, Access::kDefault));
  auto tail = ForEachLine(*file, [&](std::string_view line) -> Status {
    RETURN_IF_ERROR(AsUtf8Text(line));
    return reader.Take(line);
  });
  return tail || tail.error().message.contains(path)
             ? tail
             : InContext(path, std::move(tail));
}

}  // namespace

Result<bool> ForEachLeaf(FileSystem& files, const std::string& path,
                         const std::function<Status(Leaf)>& visit) {
  LeafReader reader(path + ":", visit);
  ASSIGN_OR_RETURN(const std::string tail, ReadLines(files, path, reader));
  return reader.is_within_append() || !IsBlankLine(tail);
}

Status ReadLogCopy(FileSystem& files, const std::string& path,
                   const std::function<void(const Hash&)>& add) {
  LeafReader reader(path + ":", [&](const Leaf& leaf) {
    add(leaf.hash);
    return Status();
  });
  ASSIGN_OR_RETURN(const std::string tail, ReadLines(files, path, reader));
  RETURN_IF_ERROR(InContext(path, AsUtf8Text(tail)));
  return reader.TakeTail(tail);
}

Result<MemoryTree> LoadLogCopy(FileSystem& files, const std::string& path) {
  MemoryTree tree;
  RETURN_IF_ERROR(
      ReadLogCopy(files, path, [&](const Hash& leaf) { tree.Append(leaf); }));
  return tree;
}

}  // namespace custody
