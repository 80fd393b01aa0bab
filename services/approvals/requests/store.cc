#include "services/approvals/requests/store.h"

#include <utility>

#include "core/crypto/private_key.h"
#include "core/json/write.h"
#include "platform/files/files.h"

namespace custody {
namespace {

constexpr int kFormat = 1;
constexpr size_t kKeyLength = 24;
constexpr std::chrono::days kListedFor(1);
constexpr std::chrono::days kRememberedFor(30);

bool IsKey(const std::string& text) {
  return text.size() == kKeyLength && FromHex(text);
}

Result<std::vector<std::string>> NamesIn(FileSystem& files,
                                         const std::string& directory) {
  auto entries = files.List(directory);
  std::vector<std::string> names;
  if (FailedWith(entries, ErrorCode::kNotFound)) return names;
  RETURN_IF_ERROR(entries.transform([&](std::vector<DirectoryEntry>& found) {
    for (DirectoryEntry& entry : found) {
      if (IsKey(entry.name)) names.push_back(std::move(entry.name));
    }
  }));
  return names;
}

}  // namespace

Result<std::unique_ptr<RequestStore>> RequestStore::Open(
    Runtime runtime, const std::string& directory) {
  FileSystem& files = runtime.files;
  RETURN_IF_ERROR(CreateDirectories(files, JoinPath(directory, "drafts"),
                                    Access::kOwnerOnly));
  const std::string path = JoinPath(directory, ".store");
  const json::Value fresh = json::Object()
                                .Set("format", kFormat)
                                .Set("secret", ToHex(RandomBytes(32)));
  RETURN_IF_ERROR(CreateFileIfMissing(files, path, json::Compact(fresh) + "\n",
                                      Access::kOwnerOnly));
  ASSIGN_OR_RETURN(const json::Value identity, ReadJsonFile(files, path));
  if (identity["format"].safe_integer() != kFormat ||
      identity["secret"].text().empty()) {
    return Fail(
        "{} is not a store of requests of format {}; it may be another kind of "
        "store, or "
        "need a newer release",
        path, kFormat);
  }
  ASSIGN_OR_RETURN(auto lock,
                   files.Open(path, OpenMode::kAppend, Access::kOwnerOnly));
  return std::make_unique<RequestStore>(runtime, directory,
                                        std::string(identity["secret"].text()),
                                        std::move(lock));
}

RequestStore::RequestStore(Runtime runtime, std::string directory,
                           std::string secret, std::unique_ptr<File> lock)
    : files_(runtime.files),
      clock_(runtime.clock),
      directory_(std::move(directory)),
      secret_(std::move(secret)),
      lock_(std::move(lock)),
      steps_(runtime.loop, [this, &loop = runtime.loop](auto batch) {
        loop.WithHelpers([&] { RunBatch(batch); });
      }) {}

std::string RequestStore::KeyOf(const CallBinding& call) const {
  const json::Value parts =
      json::Array{call.principal, call.agent, call.tool, call.args_digest};
  return HmacSha256(secret_, json::Compact(parts)).Hex().substr(0, kKeyLength);
}

std::string RequestStore::NewRequestId(const std::string& key) {
  return key + ToHex(RandomBytes(4));
}

std::string RequestStore::KeyIn(std::string_view request_id) {
  return std::string(request_id.substr(0, kKeyLength));
}

std::string RequestStore::PathOf(const std::string& key) const {
  return JoinPath(directory_, key + ".json");
}

std::string RequestStore::OpenDirectory(std::string_view agent) const {
  return JoinPath(directory_,
                  "open/" + Sha256({agent}).Hex().substr(0, kKeyLength));
}

Result<Request> RequestStore::Read(const std::string& key) const {
  if (!IsKey(key)) return Request();
  auto stored = ReadJsonFile(files_, PathOf(key));
  if (FailedWith(stored, ErrorCode::kNotFound)) return Request();
  auto request = std::move(stored).and_then(Request::FromJson);
  if (!request) request.error().code = ErrorCode::kUnavailable;
  return request;
}

Task<Status> RequestStore::Exclusively(std::function<Status()> work) {
  Step step{.work = std::move(work)};
  co_await steps_.Join(step);
  co_return step.outcome;
}

// The lock is taken for each step, so that other processes get their turn.
void RequestStore::RunBatch(std::span<Step* const> batch) {
  for (Step* step : batch) {
    step->outcome = lock_->Lock().and_then(step->work);
    lock_->Unlock();
  }
}

Task<Status> RequestStore::Change(std::string key, Edit edit) {
  if (!IsKey(key)) {
    co_return Fail(ErrorCode::kNotFound, "there is no request with that id");
  }
  co_return co_await Exclusively([&] { return Apply(key, edit); });
}

Status RequestStore::Mark(const std::string& directory,
                          const std::string& key) {
  RETURN_IF_ERROR(CreateDirectories(files_, directory, Access::kOwnerOnly));
  // Anew, so that its age is that of the request.
  std::ignore = files_.Remove(JoinPath(directory, key));
  RETURN_IF_ERROR(files_.Open(JoinPath(directory, key), OpenMode::kAppend,
                              Access::kOwnerOnly));
  return {};
}

// An open request always has its mark, or it would never be listed or erased. A
// mark without an open request only costs a look.
Status RequestStore::Apply(const std::string& key, const Edit& edit) {
  ASSIGN_OR_RETURN(Request request, Read(key));
  const bool was_open = request.stage == Request::Stage::kOpen;
  ASSIGN_OR_RETURN(const bool changed, edit(request));
  const bool is_open = request.stage == Request::Stage::kOpen;
  const std::string marks = OpenDirectory(request.agent);
  if (changed) {
    if (is_open && !was_open) {
      RETURN_IF_ERROR(Mark(marks, key));
      RETURN_IF_ERROR(files_.SyncDirectory(marks));
    }
    if (was_open && !is_open) {
      RETURN_IF_ERROR(Mark(JoinPath(directory_, "recent"), key));
    }
    ASSIGN_OR_RETURN(
        Draft draft,
        Draft::Create(files_, JoinPath(directory_, "drafts/request"),
                      Access::kOwnerOnly));
    RETURN_IF_ERROR(std::move(draft).ReplaceDurably(
        PathOf(key), json::Compact(request.ToJson()) + "\n"));
  }
  if (!is_open) std::ignore = files_.Remove(JoinPath(marks, key));
  return {};
}

Result<std::vector<std::string>> RequestStore::OpenKeys() const {
  const std::string parent = JoinPath(directory_, "open");
  ASSIGN_OR_RETURN(const auto agents, NamesIn(files_, parent));
  std::vector<std::string> keys;
  for (const std::string& agent : agents) {
    ASSIGN_OR_RETURN(const auto own, NamesIn(files_, JoinPath(parent, agent)));
    keys.append_range(own);
  }
  return keys;
}

Result<std::vector<std::string>> RequestStore::OpenKeysOf(
    std::string_view agent) const {
  return NamesIn(files_, OpenDirectory(agent));
}

Result<std::vector<std::string>> RequestStore::RecentKeys() const {
  return NamesIn(files_, JoinPath(directory_, "recent"));
}

// File times are coarse, so a version that is too fresh to rely on is marked,
// and then differs from the next.
std::string RequestStore::Version() const {
  const FileStamp stamp = files_.Stamp(directory_).value_or(FileStamp());
  const bool fresh =
      std::chrono::abs(clock_.Now() - stamp.changed) < Duration(20);
  return Format("{}{}", stamp.changed.time_since_epoch().count(),
                fresh ? "-" + ToHex(RandomBytes(4)) : "");
}

Status RequestStore::RemoveOlder(
    const std::string& directory, Duration age,
    const std::function<bool(const std::string&)>& is_ours) {
  const auto entries = files_.List(directory);
  if (FailedWith(entries, ErrorCode::kNotFound)) return {};
  RETURN_IF_ERROR(entries);
  for (const DirectoryEntry& entry : *entries) {
    if (!is_ours(entry.name)) continue;
    const std::string path = JoinPath(directory, entry.name);
    const auto stamp = files_.Stamp(path);
    if (stamp && (age == Duration(0) || clock_.Now() - stamp->changed > age)) {
      RETURN_IF_ERROR(files_.Remove(path));
    }
  }
  return {};
}

Task<Status> RequestStore::Tidy() {
  return Exclusively([this]() -> Status {
    // Nobody is writing one now, and it may hold private arguments.
    RETURN_IF_ERROR(RemoveOlder(
        JoinPath(directory_, "drafts"), Duration(0),
        [](const std::string& name) { return name.ends_with(".tmp"); }));
    RETURN_IF_ERROR(
        RemoveOlder(JoinPath(directory_, "recent"), kListedFor, IsKey));
    RETURN_IF_ERROR(
        RemoveOlder(directory_, kRememberedFor, [](const std::string& name) {
          return IsKey(KeyIn(name)) && name == KeyIn(name) + ".json";
        }));
    const std::string parent = JoinPath(directory_, "open");
    ASSIGN_OR_RETURN(const auto agents, NamesIn(files_, parent));
    for (const std::string& agent : agents) {
      RETURN_IF_ERROR(RemoveOlder(
          JoinPath(parent, agent), Duration(0), [&](const std::string& key) {
            return IsKey(key) &&
                   FailedWith(files_.Stamp(PathOf(key)), ErrorCode::kNotFound);
          }));
    }
    return {};
  });
}

}  // namespace custody
