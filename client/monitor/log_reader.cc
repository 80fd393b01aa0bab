#include "client/monitor/log_reader.h"

#include <algorithm>
#include <utility>

#include "core/merkle/key_document.h"
#include "core/merkle/tenancy.h"
#include "core/text/plural.h"

namespace custody {

Result<SeenHead> SeenHead::Verify(const json::Value& envelope,
                                  const KeySet& keys) {
  SeenHead seen;
  ASSIGN_OR_RETURN(seen.envelope, Envelope::FromJson(envelope));
  ASSIGN_OR_RETURN(seen.keyid, FirstSigner(seen.envelope, keys));
  ASSIGN_OR_RETURN(seen.head, TreeHead::FromEnvelope(seen.envelope));
  return seen;
}

Status SeenHead::CheckRepeatedIn(const json::Value& record) const {
  const bool repeats = record.Has("treeSize") || record.Has("rootHash");
  if (!repeats || TreeState::FromJson(record) == tree()) return {};
  return Fail("its size or root is not the one that is signed");
}

Status PublishedKeys::CheckLive(const SeenHead& seen,
                                const std::vector<std::string>& pinned) const {
  if (seen.keyid != current()) {
    return Fail("key {} signed it, and is retired", ShortId(seen.keyid));
  }
  if (!pinned.empty() && !std::ranges::contains(pinned, seen.keyid)) {
    return Fail(ErrorCode::kPermissionDenied,
                "key {} signed it, and is not pinned; if the log has changed "
                "its key, give the new one with --log-key",
                ShortId(seen.keyid));
  }
  return {};
}

Remembered Remembered::Of(const SeenHead& seen) {
  return {.tree = seen.tree(), .log_id = seen.head.log_id, .keyid = seen.keyid};
}

Result<Remembered> Remembered::FromJson(const json::Value& value) {
  if (value.Has("format") && value["format"].safe_integer() != 1) {
    return Fail("its format needs a newer release");
  }
  Remembered read{.keyid = std::string(value["keyid"].text())};
  ASSIGN_OR_RETURN(read.tree, TreeState::FromJson(value));
  if (const std::string* id = value["logId"].string()) read.log_id = *id;
  return read;
}

json::Value Remembered::ToJson() const {
  json::Object value = tree.ToJson();
  if (log_id) value.Set("logId", *log_id);
  return std::move(value).Set("keyid", keyid).Set("format", 1);
}

std::vector<std::string> Remembered::Pins(
    const std::optional<Remembered>& last,
    const std::vector<std::string>& pinned) {
  if (!pinned.empty() || !last || last->keyid.empty()) return pinned;
  return {last->keyid};
}

LogReader::LogReader(JsonFetcher& fetcher, const Url& log,
                     std::string_view tenant)
    : fetcher_(fetcher), url_(log) {
  if (TenantOf(log) != tenant) {
    url_.path = log.Under(PrefixOf(tenant)).substr(log.origin.size());
  }
}

Result<json::Value> LogReader::Get(std::string_view route,
                                   std::optional<std::string> token) const {
  return fetcher_.Get(url_.Under(route), std::move(token));
}

Result<PublishedKeys> LogReader::Keys() const {
  const std::string url = url_.origin + std::string(kLogKeysPath);
  PublishedKeys keys;
  ASSIGN_OR_RETURN(keys.document, fetcher_.Get(url));
  ASSIGN_OR_RETURN(keys.listed, InContext(url, ReadKeyDocument(keys.document)));
  return keys;
}

Result<SeenHead> LogReader::Head(const PublishedKeys& keys) const {
  ASSIGN_OR_RETURN(const json::Value answer, Get("head"));
  return SeenHead::Verify(answer["treeHead"], keys.listed);
}

Status LogReader::CheckExtends(const TreeState& older,
                               const TreeState& newer) const {
  constexpr ErrorCode kCaught = ErrorCode::kFailedPrecondition;
  if (newer.size < older.size) {
    return Fail(kCaught, "the log has shrunk from {} to {}",
                Counted(older.size, "leaf", "leaves"), newer.size);
  }
  if (newer.size == older.size && newer != older) {
    return Fail(kCaught,
                "a different root at the same size {}: the log shows two "
                "histories",
                newer.size);
  }
  if (newer == older) return {};
  ASSIGN_OR_RETURN(
      const json::Value answer,
      Get(Format("consistency?old={}&new={}", older.size, newer.size)));
  const auto proof = ReadHashes(answer["hashes"]);
  if (proof && ProvesConsistency(*proof, older, newer)) return {};
  return Fail(kCaught,
              "the log at {} does not extend the head signed at {}: history "
              "was rewritten",
              newer.size, older.size);
}

}  // namespace custody
