#include "client/monitor/witness.h"

#include <algorithm>
#include <utility>

#include "core/json/write.h"
#include "core/merkle/key_document.h"
#include "platform/files/files.h"

namespace custody {
namespace {

using enum Testimony::Kind;

constexpr ErrorCode kRefusal = ErrorCode::kFailedPrecondition;
constexpr std::string_view kWitnessedPayloadType =
    "application/vnd.agent-custody.witnessed+json";

std::unexpected<Error> BadSignature(const Error& why) {
  return Fail(kRefusal,
              "checkpoint does not verify against the log's published keys: {}",
              why.message);
}

Status CheckFollows(const LogReader& log, const Remembered& last,
                    const SeenHead& checkpoint) {
  if (checkpoint.head.log_id != last.log_id) {
    return Fail(
        kRefusal, "checkpoint names log {}, the last one signed named {}",
        checkpoint.head.log_id.value_or("none"), last.log_id.value_or("none"));
  }
  if (checkpoint.tree().size < last.tree.size) {
    return Fail(
        kRefusal,
        "checkpoint at size {} is smaller than the last one signed at {}",
        checkpoint.tree().size, last.tree.size);
  }
  return log.CheckExtends(last.tree, checkpoint.tree());
}

// A log that was rolled back could otherwise leave its old checkpoint up. If
// the log gives no head, that proves nothing against it.
Status CheckLiveHead(const LogReader& log, const PublishedKeys& keys,
                     const TreeState& published, json::Value& evidence) {
  const auto head = log.Head(keys);
  if (!head) return {};
  Status extends = log.CheckExtends(published, head->tree());
  if (!FailedWith(extends, kRefusal)) return {};
  evidence = head->envelope.ToJson();
  return extends;
}

}  // namespace

std::string Testimony::ToString() const {
  constexpr std::string_view kStarts[] = {
      "countersigned at", "unchanged at",
      "unavailable:", "unavailable:", "refused:"};
  return Format("{} {}", kStarts[std::to_underlying(kind)], detail);
}

Result<std::unique_ptr<Witness>> Witness::Open(FileSystem& files,
                                               const Clock& clock,
                                               PrivateKey key,
                                               WitnessOptions options) {
  const std::string directory = options.out_dir;
  const std::string keys_path = directory + std::string(kWitnessKeysPath);
  const json::Value keys =
      MakeKeyDocument(std::nullopt, key.public_key(), clock.Now(), {});
  RETURN_IF_ERROR(
      CreateDirectories(files, ParentOf(keys_path), Access::kDefault));
  auto witness = std::make_unique<Witness>(files, clock, std::move(key),
                                           std::move(options));
  ASSIGN_OR_RETURN(witness->lock_,
                   files.Open(JoinPath(directory, ".lock"), OpenMode::kAppend,
                              Access::kDefault));
  ASSIGN_OR_RETURN(const bool is_alone, witness->lock_->TryLock());
  if (!is_alone) {
    return Fail("another witness is using {}; stop it, or choose another --out",
                directory);
  }
  const auto published =
      ReadJsonFile(files, keys_path).and_then(ReadKeyDocument);
  if (!published || published->Find(witness->key_.keyid()) == nullptr) {
    RETURN_IF_ERROR(ReplaceFileDurably(files, keys_path, json::Pretty(keys)));
  }
  return witness;
}

std::string Witness::PathOf(const std::string& tenant,
                            std::string_view name) const {
  return JoinPath(JoinPath(options_.out_dir, tenant), name);
}

Testimony Witness::Watch(const std::string& tenant) {
  json::Value evidence;
  const Result<Testimony> testimony = Examine(tenant, evidence);
  if (testimony) return *testimony;
  std::string reason = testimony.error().message;
  if (evidence.is_null() || testimony.error().code != kRefusal) {
    return {.kind = kUnavailable, .detail = std::move(reason)};
  }
  if (const Status raised = RaiseAlarm(tenant, reason, evidence); !raised) {
    reason += Format(" (no alarm was written: {})", raised.error().message);
  }
  return {.kind = kRefused, .detail = std::move(reason)};
}

Result<json::Value> Witness::FetchCheckpoint(const LogReader& log,
                                             const std::string& tenant) {
  if (!options_.checkpoints) {
    ASSIGN_OR_RETURN(json::Value answer, log.Get("head"));
    return json::Object().Set("envelope", answer.Take("treeHead"));
  }
  return fetcher_.Get(options_.checkpoints->Under(tenant + "/latest.json"));
}

Result<Testimony> Witness::Examine(const std::string& tenant,
                                   json::Value& evidence) {
  ASSIGN_OR_RETURN(const auto last, Recall(tenant));
  const LogReader log(fetcher_, options_.log, tenant);
  ASSIGN_OR_RETURN(const PublishedKeys keys, log.Keys());
  if (keys.listed.Find(key_.keyid()) != nullptr) {
    return Fail("this key is the log's, and a log cannot be its own witness");
  }
  const Result<json::Value> record = FetchCheckpoint(log, tenant);
  if (options_.checkpoints && FailedWith(record, ErrorCode::kNotFound)) {
    if (last) RETURN_IF_ERROR(CheckLiveHead(log, keys, last->tree, evidence));
    const auto head = log.Head(keys);
    return Testimony{.kind = !last && head && head->tree().size == 0
                                 ? kNothingYet
                                 : kUnavailable,
                     .detail = "no checkpoint published yet"};
  }
  RETURN_IF_ERROR(record);
  evidence = record->Has("envelope") ? (*record)["envelope"] : json::Object();
  const auto checkpoint = SeenHead::Verify(evidence, keys.listed);
  if (!checkpoint) return BadSignature(checkpoint.error());
  const Status live =
      keys.CheckLive(*checkpoint, Remembered::Pins(last, options_.log_keyids));
  if (FailedWith(live, ErrorCode::kPermissionDenied)) {
    return BadSignature(live.error());
  }

  const Status follows =
      last ? CheckFollows(log, *last, *checkpoint) : Status();
  if (!FailedWith(follows, kRefusal) && options_.checkpoints) {
    RETURN_IF_ERROR(CheckLiveHead(log, keys, checkpoint->tree(), evidence));
  }
  RETURN_IF_ERROR(follows);
  const bool is_known = last && last->tree == checkpoint->tree();
  return Attest(tenant, *checkpoint, is_known, live);
}

Result<Testimony> Witness::Attest(const std::string& tenant,
                                  const SeenHead& checkpoint, bool is_known,
                                  const Status& live) {
  // A crash may have come between saving the state and publishing, and either
  // party may have a new key.
  const json::Value published =
      ReadJsonFile(files_, PathOf(tenant, "latest.json")).value_or(nullptr);
  const bool unchanged =
      is_known && TreeState::FromJson(published) == checkpoint.tree() &&
      published["witness"]["keyid"].text() == key_.keyid() &&
      (!live || published["keyid"].text() == checkpoint.keyid);
  // With no checkpoints, only a fresh head shows a monitor that it is at work.
  if (!unchanged || (live && !options_.checkpoints)) {
    RETURN_IF_ERROR(InContext("the checkpoint is not countersigned", live));
    RETURN_IF_ERROR(Countersign(tenant, checkpoint));
  }
  return Testimony{.kind = unchanged ? kUnchanged : kCountersigned,
                   .detail = std::to_string(checkpoint.tree().size)};
}

// Only a witness that has never signed may start afresh.
Result<std::optional<Remembered>> Witness::Recall(const std::string& tenant) {
  for (const std::string_view name : {"state.json", "latest.json"}) {
    const std::string path = PathOf(tenant, name);
    auto last =
        ReadJsonFile(files_, path).and_then([&](const json::Value& value) {
          return InContext(path, Remembered::FromJson(value));
        });
    if (last) return *std::move(last);
    if (!FailedWith(last, ErrorCode::kNotFound)) {
      return Fail("{}; nothing is signed until it is restored",
                  last.error().message);
    }
  }
  return std::nullopt;
}

// The state is durable before any signature leaves.
Status Witness::Countersign(const std::string& tenant,
                            const SeenHead& checkpoint) {
  RETURN_IF_ERROR(CreateDirectories(files_, JoinPath(options_.out_dir, tenant),
                                    Access::kDefault));
  RETURN_IF_ERROR(
      ReplaceFileDurably(files_, PathOf(tenant, "state.json"),
                         json::Compact(Remembered::Of(checkpoint).ToJson())));
  Envelope envelope = checkpoint.envelope;
  std::erase_if(envelope.signatures, [&](const Signature& signature) {
    return signature.keyid != checkpoint.keyid;
  });
  envelope.signatures.resize(1);
  custody::Countersign(envelope, key_);
  const std::string now = FormatInstant(clock_.Now());
  const Envelope dated = Sign(
      kWitnessedPayloadType,
      json::Canonical(checkpoint.head.ToRecord(tenant).Set("at", now)), key_);
  const std::string record =
      json::Pretty(checkpoint.head.ToRecord(tenant)
                       .Set("keyid", checkpoint.keyid)
                       .Set("envelope", envelope.ToJson())
                       .Set("witness", json::Object()
                                           .Set("keyid", key_.keyid())
                                           .Set("at", now)
                                           .Set("statement", dated.ToJson())));
  RETURN_IF_ERROR(ReplaceFileDurably(
      files_, PathOf(tenant, Format("{}.json", checkpoint.tree().size)),
      record));
  return ReplaceFileDurably(files_, PathOf(tenant, "latest.json"), record);
}

Status Witness::RaiseAlarm(const std::string& tenant, const std::string& reason,
                           const json::Value& evidence) {
  RETURN_IF_ERROR(CreateDirectories(files_, JoinPath(options_.out_dir, tenant),
                                    Access::kDefault));
  std::string at = FormatInstant(clock_.Now());
  json::Object alarm =
      json::Object().Set("tenant", tenant).Set("at", at).Set("reason", reason);
  RETURN_IF_ERROR(ReplaceFileDurably(files_, PathOf(tenant, "ALARM.json"),
                                     json::Pretty(alarm)));
  const std::string text = json::Pretty(alarm.Set("checkpoint", evidence));
  std::ranges::replace_if(at, [](char c) { return c == ':' || c == '.'; }, '-');
  for (int clash = 1;; ++clash) {
    const std::string name =
        Format("ALARM-{}{}.json", at, clash == 1 ? "" : Format("-{}", clash));
    Status kept =
        CreateFile(files_, PathOf(tenant, name), text, Access::kDefault);
    if (!FailedWith(kept, ErrorCode::kAlreadyExists)) return kept;
  }
}

}  // namespace custody
