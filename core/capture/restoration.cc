#include "core/capture/restoration.h"

#include <set>
#include <utility>

#include "core/crypto/hash.h"

namespace custody {
namespace {

// Whether `path` holds the fields that were split from an object.
bool IsRest(const Path& path) {
  if (path.back() != "$rest") return false;
  return path == Path{"request", "args", "$rest"} ||
         path == Path{"execution", "result", "$rest"} ||
         (path.size() == 4 && path[0] == "facts" && path[2] == "value");
}

// A hidden field that replaced a clear one would let a receipt show one amount
// and commit to another.
Status MergeRest(const json::Value& rest, json::Value& parent) {
  if (rest.members().empty()) return Fail("it holds no fields");
  parent.Take("$rest");
  std::set<std::string_view> clear;
  for (const json::Member& member : parent.members()) clear.insert(member.key);
  std::vector<json::Member> merged(parent.members().begin(),
                                   parent.members().end());
  for (const json::Member& member : rest.members()) {
    if (clear.contains(member.key)) {
      return Fail("it hides a second value of a field in clear");
    }
    merged.push_back(member);
  }
  parent = json::Object(std::move(merged));
  return {};
}

Result<std::optional<Opening>> Open(const json::Value& predicate,
                                    const Path& path,
                                    const json::Value* disclosure,
                                    const CaptureKey* key) {
  const json::Value* commitment = FindAt(predicate, path);
  if (commitment == nullptr || !IsCommitment(*commitment)) {
    return Fail("there is no commitment");
  }
  // A reader would take any further member for part of the value.
  if (commitment->members().size() != (IsEncrypted(*commitment) ? 7 : 2)) {
    return Fail("the commitment has members beyond its own");
  }
  if (const json::Value* claim =
          disclosure != nullptr ? FindAt(*disclosure, path) : nullptr) {
    if ((*claim)["$custody"].text() != "disclosed") {
      return Fail("the disclosure is malformed");
    }
    return OpenWith(*commitment, *claim);
  }
  if (key == nullptr || !IsEncrypted(*commitment)) return std::nullopt;
  return key->Decrypt(*commitment, predicate["receiptId"].text(), path);
}

}  // namespace

Restoration::Restoration(const json::Value& predicate,
                         std::vector<Path> withheld,
                         const json::Value* disclosure, const CaptureKey* key)
    : signed_(predicate), paths_(std::move(withheld)) {
  const auto restore =
      [&](const Path& path) -> Result<std::optional<std::string>> {
    ASSIGN_OR_RETURN(std::optional<Opening> opening,
                     Open(signed_, path, disclosure, key));
    if (!opening) return std::nullopt;
    if (!restored_) restored_ = signed_;
    if (IsRest(path)) {
      RETURN_IF_ERROR(MergeRest(
          opening->value, *FindAt(*restored_, {path.begin(), path.end() - 1})));
    } else {
      *FindAt(*restored_, path) = std::move(opening->value);
    }
    return std::move(opening->salt);
  };
  for (const Path& path : paths_) {
    salts_.push_back(InContext(DisplayPath(path), restore(path)));
  }
}

Region Restoration::RegionAt(const Path& prefix) const {
  Region region;
  for (size_t i = 0; i < paths_.size(); ++i) {
    if (!IsAtOrUnder(paths_[i], prefix)) continue;
    ++region.withheld;
    if (salts_[i] && !*salts_[i]) ++region.missing;
    if (!salts_[i] && region.sound) {
      region.sound = std::unexpected(salts_[i].error());
    }
  }
  return region;
}

std::string Restoration::DigestAt(const Path& prefix) const {
  std::string salts;
  for (size_t i = 0; i < paths_.size(); ++i) {
    if (IsAtOrUnder(paths_[i], prefix)) salts += salts_[i].value().value();
  }
  const json::Value* value = FindAt(predicate(), prefix);
  if (value == nullptr) return Digest(nullptr);
  return salts.empty() ? Digest(*value)
                       : SaltedDigest(*value, Sha256({salts}).view());
}

}  // namespace custody
