#include "platform/markers/prune.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "platform/files/files.h"
#include "platform/markers/store_identity.h"

namespace custody {
namespace {

Result<Instant> RaiseHorizon(FileSystem& files, const std::string& directory,
                             Instant horizon) {
  ASSIGN_OR_RETURN(const auto lock,
                   files.Open(JoinPath(directory, ".prune"), OpenMode::kAppend,
                              Access::kOwnerOnly));
  RETURN_IF_ERROR(lock->Lock());
  ASSIGN_OR_RETURN(StoreIdentity identity,
                   StoreIdentity::Read(files, directory));
  // Written even if it stays, since an earlier prune may not have synced it.
  identity.horizon = std::max(horizon, identity.horizon.value_or(horizon));
  const std::string path = StoreIdentity::PathIn(directory);
  ASSIGN_OR_RETURN(Draft draft, Draft::Create(files, path, Access::kOwnerOnly));
  RETURN_IF_ERROR(files.CopyOwnerAndMode(path, draft.path()));
  RETURN_IF_ERROR(std::move(draft).ReplaceDurably(path, identity.ToText()));
  return *identity.horizon;
}

}  // namespace

Result<Pruning> PruneSpentStore(FileSystem& files, const std::string& directory,
                                Instant horizon, bool dry_run) {
  Pruning done;
  if (dry_run) {
    ASSIGN_OR_RETURN(const auto identity,
                     StoreIdentity::Read(files, directory));
    done.horizon = std::max(horizon, identity.horizon.value_or(horizon));
  } else {
    RETURN_IF_ERROR(StoreIdentity::ReadOrCreate(files, directory));
    ASSIGN_OR_RETURN(done.horizon, RaiseHorizon(files, directory, horizon));
  }
  ASSIGN_OR_RETURN(const auto entries, files.List(directory));
  for (const DirectoryEntry& entry : entries) {
    const auto key = Hash::FromHex(entry.name.substr(0, 64));
    if (!key || entry.name != key->Hex() + ".json") continue;
    const std::string path = JoinPath(directory, entry.name);
    const auto content = ReadFile(files, path);
    if (FailedWith(content, ErrorCode::kNotFound)) continue;
    RETURN_IF_ERROR(content);
    // A marker that was cut short says nothing of its approval's age.
    const Spend spend = ReadMarker(*content, *key);
    if (spend.receipt_id.empty() || spend.consumed_at >= done.horizon) {
      ++done.kept;
      continue;
    }
    const Status removed = dry_run ? Status() : files.Remove(path);
    if (!FailedWith(removed, ErrorCode::kNotFound)) RETURN_IF_ERROR(removed);
    ++done.removed;
  }
  return done;
}

}  // namespace custody
