// Reading the files that hold keys, envelopes and log copies. Errors name the
// file.

#ifndef PLATFORM_FILES_EVIDENCE_FILES_H_
#define PLATFORM_FILES_EVIDENCE_FILES_H_

#include <functional>
#include <span>
#include <string>

#include "core/base/result.h"
#include "core/crypto/private_key.h"
#include "core/crypto/public_key.h"
#include "core/dsse/envelope.h"
#include "core/merkle/leaf.h"
#include "core/merkle/tree.h"
#include "platform/files/file_system.h"

namespace custody {

Result<PrivateKey> LoadPrivateKey(FileSystem& files, const std::string& path);
Result<PublicKey> LoadPublicKey(FileSystem& files, const std::string& path);

// `Keys` is the type of a role, such as ApproverKeys.
template <typename Keys>
Result<Keys> LoadPublicKeys(FileSystem& files,
                            std::span<const std::string> paths) {
  Keys keys;
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const PublicKey key, LoadPublicKey(files, path));
    keys.Add(key);
  }
  return keys;
}

Result<Envelope> LoadEnvelope(FileSystem& files, const std::string& path);

// These read a log file. An unfinished append at its end is not part of the
// log; ForEachLeaf returns whether there is one.
Result<bool> ForEachLeaf(FileSystem& files, const std::string& path,
                         const std::function<Status(Leaf)>& visit);
// A copy may have lost its last line feed.
Status ReadLogCopy(FileSystem& files, const std::string& path,
                   const std::function<void(const Hash&)>& add);
Result<MemoryTree> LoadLogCopy(FileSystem& files, const std::string& path);

}  // namespace custody

#endif  // PLATFORM_FILES_EVIDENCE_FILES_H_
