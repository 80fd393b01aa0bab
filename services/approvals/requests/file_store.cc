#include <map>
#include <ranges>
#include <set>
#include <span>
#include <utility>

#include "core/crypto/private_key.h"
#include "core/json/write.h"
#include "platform/async/group_commit.h"
#include "platform/files/files.h"
#include "services/approvals/requests/store.h"

namespace custody {
namespace {

constexpr int kFormat = 1;

class RequestDirectory final : public RequestStore {
 public:
  RequestDirectory(Runtime runtime, std::string directory, std::string secret,
                   std::unique_ptr<File> lock)
      : RequestStore(std::move(secret)),
        files_(runtime.files),
        clock_(runtime.clock),
        directory_(std::move(directory)),
        lock_(std::move(lock)),
        commit_timer_(runtime.metrics.CommitTimer("requests")),
        steps_(
            runtime.loop, [this](auto batch) { RunBatch(batch); },
            WaitsFor::kPeer) {}

  Result<bool> HasRoom(std::string_view agent, const std::string& key,
                       size_t limit) override {
    const std::string directory = OpenDirectory(agent);
    const uint64_t tally =
        files_.Stamp(TallyPath(directory)).value_or(FileStamp()).size;
    Count& last = counts_[directory];
    if (last.tally > 0 && tally >= last.tally &&
        last.marks + (tally - last.tally) < limit) {
      return true;
    }
    ASSIGN_OR_RETURN(std::vector<std::string> keys, KeysIn(directory));
    last = {.marks = keys.size(), .tally = tally};
    std::erase(keys, key);
    if (keys.size() < limit) return true;
    std::erase_if(keys, [&](const std::string& other) {
      return !LatestRecord(other).value_or(Request()).IsOpenAt(clock_.Now());
    });
    return keys.size() < limit;
  }

  Task<Result<std::vector<std::string>>> OpenKeys() override {
    const std::string parent = JoinPath(directory_, "open");
    CO_ASSIGN_OR_RETURN(const auto agents, KeysIn(parent));
    std::vector<std::string> keys;
    for (const std::string& agent : agents) {
      CO_ASSIGN_OR_RETURN(const auto own, KeysIn(JoinPath(parent, agent)));
      keys.append_range(own);
    }
    co_return keys;
  }

  Task<Status> ForEach(bool recent,
                       std::function<void(Result<Request>)> visit) override {
    CO_ASSIGN_OR_RETURN(const auto open, co_await OpenKeys());
    std::set<std::string> keys(open.begin(), open.end());
    if (recent) {
      CO_ASSIGN_OR_RETURN(const auto ended,
                          KeysIn(JoinPath(directory_, "recent")));
      keys.insert_range(ended);
    }
    for (const std::string& key : keys) visit(ReadRecord(key));
    co_return Status();
  }

  // File times are coarse, so a version that is too fresh to rely on is marked,
  // and then differs from the next.
  Task<Result<std::string>> Version() override {
    const FileStamp stamp = files_.Stamp(directory_).value_or(FileStamp());
    const bool fresh =
        std::chrono::abs(clock_.Now() - stamp.changed) < Duration(20);
    co_return Format("{}{}", stamp.changed.time_since_epoch().count(),
                     fresh ? "-" + ToHex(RandomBytes(4)) : "");
  }

  Task<Status> Tidy() override {
    return Exclusively([this]() -> Status {
      RETURN_IF_ERROR(StoreChanged());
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
      ASSIGN_OR_RETURN(const auto agents, KeysIn(parent));
      for (const std::string& agent : agents) {
        RETURN_IF_ERROR(RemoveOlder(
            JoinPath(parent, agent), Duration(0), [&](const std::string& key) {
              return IsKey(key) && FailedWith(files_.Stamp(PathOf(key)),
                                              ErrorCode::kNotFound);
            }));
      }
      return {};
    });
  }

 private:
  struct Step {
    std::function<Status()> work;
    Status outcome;
  };

  // What a listing of an agent's marks found. Each later mark adds a byte to
  // the tally, which so bounds their number without another listing.
  struct Count {
    size_t marks = 0;
    uint64_t tally = 0;
  };

  static std::string TallyPath(const std::string& directory) {
    return JoinPath(directory, ".tally");
  }

  Task<Result<Request>> Load(std::string key) override {
    co_return ReadRecord(key);
  }

  Task<Status> Apply(std::string key, Edit edit) override {
    co_return co_await Exclusively([&] { return EditRecord(key, edit); });
  }

  std::string PathOf(const std::string& key) const {
    return JoinPath(directory_, key + ".json");
  }

  std::string OpenDirectory(std::string_view agent) const {
    return JoinPath(directory_, "open/" + AgentKey(agent));
  }

  Result<std::vector<std::string>> KeysIn(const std::string& directory) const {
    auto entries = files_.List(directory);
    std::vector<std::string> names;
    if (FailedWith(entries, ErrorCode::kNotFound)) return names;
    RETURN_IF_ERROR(StatusOf(entries));
    for (DirectoryEntry& entry : *entries) {
      if (IsKey(entry.name)) names.push_back(std::move(entry.name));
    }
    return names;
  }

  Result<Request> ReadRecord(const std::string& key) const {
    auto stored = ReadJsonFile(files_, PathOf(key));
    if (FailedWith(stored, ErrorCode::kNotFound)) return Request();
    auto request = std::move(stored).and_then(Request::FromJson);
    if (!request) request.error().code = ErrorCode::kUnavailable;
    return request;
  }

  Task<Status> Exclusively(std::function<Status()> work) {
    Step step{.work = std::move(work)};
    co_await steps_.Join(step);
    co_return step.outcome;
  }

  // A record that is edited several times in a batch is written once.
  void RunBatch(std::span<Step* const> batch) {
    const Stopwatch stopwatch(commit_timer_);
    stored_ = lock_->Lock();
    for (Step* step : batch) step->outcome = stored_.and_then(step->work);
    const Status stored = StoreChanged();
    lock_->Unlock();
    if (stored) return;
    for (Step* step : batch) step->outcome = stored;
  }

  Result<Request> LatestRecord(const std::string& key) const {
    const auto changed = changed_.find(key);
    return changed != changed_.end() ? changed->second : ReadRecord(key);
  }

  Status StoreChanged() {
    const std::map<std::string, Request> changed = std::exchange(changed_, {});
    const std::set<std::string> marked = std::exchange(newly_marked_, {});
    if (!stored_ || changed.empty()) return stored_;
    return stored_ = Store(changed, marked);
  }

  // An open request always has its mark, or it would never be listed or erased.
  // A mark without an open request only costs a look.
  Status Store(const std::map<std::string, Request>& changed,
               const std::set<std::string>& marked) {
    for (const std::string& directory : marked) {
      RETURN_IF_ERROR(files_.SyncDirectory(directory));
    }
    // The disk works on a few at once.
    for (const auto few : changed | std::views::chunk(32)) {
      std::vector<Draft> drafts;
      for (const auto& [key, request] : few) {
        ASSIGN_OR_RETURN(
            Draft draft,
            Draft::Create(files_, JoinPath(directory_, "drafts/request"),
                          Access::kOwnerOnly));
        RETURN_IF_ERROR(draft.Append(json::Compact(request.ToJson()) + "\n"));
        drafts.push_back(std::move(draft));
      }
      std::vector<std::unique_ptr<File>> written;
      for (const Draft& draft : drafts) {
        ASSIGN_OR_RETURN(
            written.emplace_back(),
            files_.Open(draft.path(), OpenMode::kAppend, Access::kOwnerOnly));
        RETURN_IF_ERROR(written.back()->StartSync());
      }
      for (const auto& file : written) RETURN_IF_ERROR(file->Sync());
      for (size_t i = 0; const std::string& key : few | std::views::keys) {
        RETURN_IF_ERROR(std::move(drafts[i++]).Replace(PathOf(key), ""));
      }
    }
    RETURN_IF_ERROR(files_.SyncDirectory(directory_));
    for (const auto& [key, request] : changed) Unmark(key, request);
    return {};
  }

  void Unmark(const std::string& key, const Request& request) {
    if (request.stage != Request::Stage::kOpen && !request.id.empty()) {
      std::ignore = files_.Remove(JoinPath(OpenDirectory(request.agent), key));
    }
  }

  Status Mark(const std::string& directory, const std::string& key) {
    if (durable_directories_.insert(directory).second ||
        !files_.Stamp(directory)) {
      if (Status made =
              CreateDirectories(files_, directory, Access::kOwnerOnly);
          !made) {
        durable_directories_.erase(directory);
        return made;
      }
    }
    // Anew, so that its age is that of the request.
    std::ignore = files_.Remove(JoinPath(directory, key));
    return StatusOf(files_.Open(JoinPath(directory, key), OpenMode::kAppend,
                                Access::kOwnerOnly));
  }

  Status EditRecord(const std::string& key, const Edit& edit) {
    ASSIGN_OR_RETURN(Request request, LatestRecord(key));
    const bool was_open = request.stage == Request::Stage::kOpen;
    ASSIGN_OR_RETURN(const bool changed, edit(request));
    if (!changed) {
      if (!changed_.contains(key)) Unmark(key, request);
      return {};
    }
    const bool is_open = request.stage == Request::Stage::kOpen;
    if (is_open && !was_open) {
      const std::string& directory =
          *newly_marked_.insert(OpenDirectory(request.agent)).first;
      RETURN_IF_ERROR(Mark(directory, key));
      ASSIGN_OR_RETURN(const auto tally,
                       files_.Open(TallyPath(directory), OpenMode::kAppend,
                                   Access::kOwnerOnly));
      RETURN_IF_ERROR(tally->Append("."));
    }
    if (was_open && !is_open) {
      RETURN_IF_ERROR(Mark(JoinPath(directory_, "recent"), key));
    }
    changed_.insert_or_assign(key, std::move(request));
    return {};
  }

  Status RemoveOlder(const std::string& directory, Duration age,
                     const std::function<bool(const std::string&)>& is_ours) {
    const auto entries = files_.List(directory);
    if (FailedWith(entries, ErrorCode::kNotFound)) return {};
    RETURN_IF_ERROR(StatusOf(entries));
    for (const DirectoryEntry& entry : *entries) {
      if (!is_ours(entry.name)) continue;
      const std::string path = JoinPath(directory, entry.name);
      const auto stamp = files_.Stamp(path);
      if (stamp &&
          (age == Duration(0) || clock_.Now() - stamp->changed > age)) {
        RETURN_IF_ERROR(files_.Remove(path));
      }
    }
    return {};
  }

  FileSystem& files_;
  const Clock& clock_;
  const std::string directory_;
  const std::unique_ptr<File> lock_;
  prometheus::Histogram& commit_timer_;
  std::set<std::string> durable_directories_;
  std::map<std::string, Count> counts_;
  // Of the batch under way.
  std::map<std::string, Request> changed_;
  std::set<std::string> newly_marked_;
  Status stored_;
  GroupCommit<Step> steps_;
};

}  // namespace

Result<std::unique_ptr<RequestStore>> OpenRequestDirectory(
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
        "store, or need a newer release",
        path, kFormat);
  }
  ASSIGN_OR_RETURN(auto lock,
                   files.Open(path, OpenMode::kAppend, Access::kOwnerOnly));
  return std::make_unique<RequestDirectory>(
      runtime, directory, std::string(identity["secret"].text()),
      std::move(lock));
}

}  // namespace custody
