#include "platform/files/evidence_files.h"

#include <vector>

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

Result<bool> ForEachLeaf(FileSystem& files, const std::string& path,
                         const std::function<Status(Leaf)>& visit) {
  ASSIGN_OR_RETURN(const auto file,
                   files.Open(path, OpenMode::kRead, Access::kDefault));

  size_t line_number = 0;
  std::vector<Leaf> group;
  ASSIGN_OR_RETURN(const std::string tail,
                   ForEachLine(
                       *file,
                       [&](std::string_view line) -> Status {
                         ++line_number;
                         if (IsBlankLine(line)) return {};
                         auto leaf = AsUtf8Text(line).and_then(Leaf::FromLine);
                         if (!leaf) {
                           return Fail("{}:{}: {}", path, line_number,
                                       leaf.error().message);
                         }
                         group.push_back(*std::move(leaf));
                         if (line.ends_with(kGroupContinues)) return {};
                         for (Leaf& member : group) {
                           RETURN_IF_ERROR(visit(std::move(member)));
                         }
                         group.clear();
                         return {};
                       }));
  return !group.empty() || !IsBlankLine(tail);
}

Result<MemoryTree> LoadLogCopy(FileSystem& files, const std::string& path) {
  MemoryTree tree;
  RETURN_IF_ERROR(ForEachLeaf(files, path, [&](const Leaf& leaf) {
    tree.Append(leaf.hash);
    return Status();
  }));
  return tree;
}

}  // namespace custody
