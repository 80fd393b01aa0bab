#include "platform/markers/store_identity.h"

#include <ranges>

#include "core/approval/statement.h"
#include "core/crypto/private_key.h"
#include "core/json/parse.h"
#include "core/json/write.h"
#include "platform/files/files.h"

namespace custody {
namespace {

constexpr int kFormat = 1;

}  // namespace

std::string StoreIdentity::PathIn(const std::string& directory) {
  return JoinPath(directory, ".store");
}

Result<StoreIdentity> StoreIdentity::Read(FileSystem& files,
                                          const std::string& directory) {
  const std::string path = PathIn(directory);
  ASSIGN_OR_RETURN(const json::Value stored, ReadJsonFile(files, path));
  StoreIdentity identity{.id = std::string(stored["id"].text()),
                         .horizon = ParseInstant(stored["horizon"].text())};
  if (stored["format"].safe_integer() != kFormat || identity.id.empty() ||
      stored.Has("horizon") != identity.horizon.has_value()) {
    return Fail("{} is not of format {}; it may need a newer release", path,
                kFormat);
  }
  return identity;
}

Result<StoreIdentity> StoreIdentity::ReadOrCreate(
    FileSystem& files, const std::string& directory) {
  RETURN_IF_ERROR(CreateDirectories(files, directory, Access::kOwnerOnly));
  if (FailedWith(files.Stamp(PathIn(directory)), ErrorCode::kNotFound)) {
    // Whoever made the directory may not have got as far as syncing its name.
    RETURN_IF_ERROR(files.SyncVolume(directory));
    RETURN_IF_ERROR(CreateFileIfMissing(
        files, PathIn(directory), StoreIdentity{.id = RandomUuid()}.ToText(),
        Access::kOwnerOnly));
  }
  return Read(files, directory);
}

std::string StoreIdentity::ToText() const {
  json::Object stored = json::Object().Set("format", kFormat).Set("id", id);
  if (horizon) stored.Set("horizon", FormatInstant(*horizon));
  return json::Compact(std::move(stored)) + "\n";
}

Spend ReadMarker(std::string_view content, const Hash& spend_key) {
  for (const auto line : std::views::split(content, '\n')) {
    const json::Value record =
        json::Parse(std::string_view(line)).value_or(nullptr);
    const auto consumed_at = ParseInstant(record["consumedAt"].text());
    if (consumed_at && SpendKey(record["approvalId"].text()) == spend_key) {
      return {.receipt_id = std::string(record["receiptId"].text()),
              .consumed_at = *consumed_at};
    }
  }
  return {};
}

}  // namespace custody
