#include "services/gateway/evidence/store_memory.h"

#include "core/crypto/public_key.h"
#include "core/json/write.h"
#include "core/text/plural.h"
#include "platform/files/files.h"

namespace custody {
namespace {

constexpr std::string_view kSpentStoreNote = "spent-store";
constexpr std::string_view kOperationStoreNote = "operation-store";

std::string Note(json::Object members) {
  return json::Compact(std::move(members).Set("format", 1)) + "\n";
}

Status CheckStore(FileSystem& files, const std::string& note,
                  std::string_view id, std::string_view advice) {
  ASSIGN_OR_RETURN(const bool same, NoteStoreId(files, note, id));
  if (same) return {};
  return Fail("{}, then delete {}", advice, note);
}

}  // namespace

bool StoreMemory::KnowsSpentStore() const {
  return files_.Stamp(JoinPath(directory_, kSpentStoreNote)).has_value();
}

bool StoreMemory::KnowsOperationStore() const {
  return files_.Stamp(JoinPath(directory_, kOperationStoreNote)).has_value();
}

Status StoreMemory::CheckSpentStore(const std::string& id) {
  return CheckStore(
      files_, JoinPath(directory_, kSpentStoreNote), id,
      "usedDir or its database is not the store of spent approvals that this "
      "gateway used before, so a spent approval could run again. Restore it. "
      "If it is lost, wait until every approval issued so far has expired "
      "(maxLifetimeSeconds)");
}

Status StoreMemory::CheckOperationStore(const std::string& id) {
  return CheckStore(files_, JoinPath(directory_, kOperationStoreNote), id,
                    "the operations database is not the one that this gateway "
                    "used before, so a retried payment would be sent again and "
                    "today's budgets would start afresh. Restore it. If it is "
                    "lost, wait until no agent can retry an earlier payment");
}

Status StoreMemory::CheckRevocationFile(const std::string& path,
                                        bool lists_any) {
  const std::string note =
      JoinPath(directory_,
               Format("revocations-{}", ShortId(Sha256({NameOf(path)}).Hex())));
  if (FailedWith(files_.Stamp(path), ErrorCode::kNotFound) &&
      files_.Stamp(note)) {
    return Fail(
        "{} has revoked grants before and is now missing, so they would work "
        "again. Restore it, or write [] there to revoke none",
        path);
  }
  return lists_any && !files_.Stamp(note)
             ? CreateFileIfMissing(files_, note, Note({}), Access::kOwnerOnly)
             : Status();
}

std::string StoreMemory::LogNotePath() const {
  return JoinPath(directory_,
                  Format("log-{}", ShortId(Sha256({log_name_}).Hex())));
}

Task<Status> StoreMemory::CheckLog(LeafArchive& log) {
  // The note is not synced, so power loss may have taken it.
  const auto known =
      ReadJsonFile(files_, LogNotePath()).and_then(TreeState::FromJson);
  if (!known) co_return Status();
  const Status extends = co_await log.ScanSince(*known, nullptr);
  if (!FailedWith(extends, ErrorCode::kFailedPrecondition)) co_return extends;
  co_return Fail(
      "{0} no longer starts with the {1} that this gateway signed, so "
      "going on would sign a second history. Restore it; a last line that lost "
      "its line feed is in {0}.torn. To start afresh, give logFile another "
      "name",
      log_name_, Counted(known->size, "leaf", "leaves"));
}

Task<Status> StoreMemory::NoteLog(LeafArchive& log) {
  CO_ASSIGN_OR_RETURN(const auto head, co_await log.Head());
  if (std::exchange(noted_, head->tree) == head->tree) co_return Status();
  co_return ReplaceFile(files_, LogNotePath(), Note(noted_.ToJson()));
}

}  // namespace custody
