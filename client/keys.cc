#include "client/keys.h"

#include "platform/files/files.h"

namespace custody {

KeyPairFiles KeyPairFiles::In(const std::string& directory,
                              const std::string& name) {
  return {.private_path = JoinPath(directory, name + ".key"),
          .public_path = JoinPath(directory, name + ".pub")};
}

Result<PrivateKey> CreateKeyPair(const KeyPairFiles& paths) {
  FileSystem& files = RealFileSystem();
  for (const std::string& path : {paths.private_path, paths.public_path}) {
    if (files.Stamp(path)) {
      return Fail(
          ErrorCode::kAlreadyExists,
          "{} exists, and a key is never overwritten; choose another name",
          path);
    }
  }
  PrivateKey key = PrivateKey::Generate();
  RETURN_IF_ERROR(
      CreateDirectories(files, ParentOf(paths.private_path), Access::kDefault));
  RETURN_IF_ERROR(
      CreateFile(files, paths.private_path, key.ToPem(), Access::kOwnerOnly));
  RETURN_IF_ERROR(CreateFile(files, paths.public_path, key.public_key().ToPem(),
                             Access::kDefault));
  return key;
}

}  // namespace custody
