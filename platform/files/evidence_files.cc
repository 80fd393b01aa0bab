#include "platform/files/evidence_files.h"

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

Result<MemoryTree> LoadLogCopy(FileSystem& files, const std::string& path) {
  ASSIGN_OR_RETURN(const auto file,
                   files.Open(path, OpenMode::kRead, Access::kDefault));
  MemoryTree tree;
  size_t line_number = 0;
  RETURN_IF_ERROR(ForEachLine(*file, [&](std::string_view line) -> Status {
    ++line_number;
    if (IsBlankLine(line)) return {};
    const auto leaf = AsUtf8Text(line).and_then(Leaf::FromLine);
    if (!leaf) {
      return Fail("{}:{}: {}", path, line_number, leaf.error().message);
    }
    tree.Append(leaf->hash);
    return {};
  }));
  return tree;
}

}  // namespace custody
