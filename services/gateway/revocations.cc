#include "services/gateway/revocations.h"

#include <absl/log/log.h>

#include "core/crypto/encoding.h"
#include "core/json/parse.h"
#include "platform/files/files.h"

namespace custody {

Revocations::Revocations(FileSystem& files, const Clock& clock,
                         const std::optional<std::string>& path) {
  if (path) file_.emplace(files, clock, *path);
}

Status Revocations::Load(const Result<std::string>& content) {
  if (FailedWith(content, ErrorCode::kNotFound)) {
    LOG(WARNING) << "revokedGrants names " << file_.value().path()
                 << ", which does not exist; " << revoked_.size()
                 << " grants are revoked";
    return readable_;
  }
  RETURN_IF_ERROR(content);
  ASSIGN_OR_RETURN(const std::string_view text, AsUtf8Text(*content));
  ASSIGN_OR_RETURN(const json::Value list, json::Parse(text));
  if (list.array() == nullptr) return Fail("it is not a JSON array");
  revoked_.clear();
  for (const json::Value& entry : list.items()) {
    if (entry.string() == nullptr && entry.items().empty() &&
        entry.members().empty()) {
      continue;
    }
    // Skipping a mistyped or nested digest would leave its grant in force.
    const auto digest = Hash::FromHex(AsciiLower(entry.text()));
    if (!digest) return Fail("an entry is not a grant digest of 64 hex digits");
    revoked_.insert(*digest);
  }
  return {};
}

void Revocations::Refresh() {
  if (!file_) return;
  if (const auto content = file_->PollForChange()) readable_ = Load(*content);
}

Status Revocations::CheckList(const VerifiedGrant& grant) {
  if (!file_) return {};
  const std::scoped_lock lock(mutex_);
  Refresh();
  if (!readable_) {
    return Fail("cannot be checked against the revocation list ({})",
                readable_.error().message);
  }
  for (const Hash& digest : grant.digests()) {
    if (revoked_.contains(digest)) return Fail("has been revoked");
  }
  return {};
}

bool Revocations::ListsAny() {
  const std::scoped_lock lock(mutex_);
  Refresh();
  return !revoked_.empty();
}

Status Revocations::CheckGrant(const VerifiedGrant& grant, Instant now) {
  RETURN_IF_ERROR(CheckList(grant));
  if (now < grant.grant().issued_at) return Fail("is not yet valid");
  if (now > grant.grant().expires_at) return Fail("has expired");
  return {};
}

}  // namespace custody
