#include "services/gateway/evidence/journal.h"

#include <absl/log/log.h>

#include <utility>

#include "core/crypto/encoding.h"
#include "core/crypto/hash.h"
#include "core/crypto/private_key.h"
#include "platform/files/files.h"

namespace custody {
namespace {

constexpr std::string_view kLockName = "lock";
// A receipt id's last group is a tag over the rest, which has 74 random bits.
constexpr size_t kUntaggedLength = 24;

std::string Tagged(std::string_view secret, std::string_view uuid) {
  const std::string_view random = uuid.substr(0, kUntaggedLength);
  return std::string(random) + Sha256({secret, random}).Hex().substr(0, 12);
}

}  // namespace

Journal::Journal(Runtime runtime, std::string directory)
    : files_(runtime.files),
      directory_(std::move(directory)),
      commit_timer_(runtime.metrics.CommitTimer("journal")),
      syncs_(runtime.loop, [this](auto batch) { SyncBatch(batch); }) {}

Result<bool> Journal::TryLock() {
  ASSIGN_OR_RETURN(lock_, files_.Open(JoinPath(directory_, kLockName),
                                      OpenMode::kAppend, Access::kOwnerOnly));
  return lock_->TryLock();
}

Result<std::unique_ptr<Journal>> Journal::Create(
    Runtime runtime, const std::string& parent, std::string keyid,
    StoreNames stores, std::optional<TreeState> log_state) {
  std::unique_ptr<Journal> journal(
      new Journal(runtime, JoinPath(parent, RandomUuid())));
  journal->header_ = {.keyid = std::move(keyid),
                      .stores = std::move(stores),
                      .id_secret = ToHex(RandomBytes(16)),
                      .log_state = log_state};
  RETURN_IF_ERROR(CreateDirectories(runtime.files, journal->directory_,
                                    Access::kOwnerOnly));
  // Nobody competes: Adopt leaves a directory alone until it has a segment.
  ASSIGN_OR_RETURN(const bool locked, journal->TryLock());
  if (!locked) {
    return Fail("{} is locked by another process", journal->directory_);
  }
  RETURN_IF_ERROR(journal->AddSegment(journal->header_));
  return journal;
}

Result<std::unique_ptr<Journal>> Journal::Adopt(
    Runtime runtime, const std::string& directory, std::string_view keyid,
    const std::function<Status(json::Value)>& visit) {
  std::unique_ptr<Journal> journal(new Journal(runtime, directory));
  const auto adopt = [&]() -> Result<bool> {
    ASSIGN_OR_RETURN(const auto numbers,
                     ListSegments(runtime.files, directory));
    if (numbers.empty()) return false;
    ASSIGN_OR_RETURN(const bool locked, journal->TryLock());
    if (!locked) return false;
    RETURN_IF_ERROR(journal->ReadSegments(keyid, visit));
    // Its owner died before it could record anything.
    if (journal->current_ == nullptr) RETURN_IF_ERROR(journal->Discard());
    return journal->current_ != nullptr;
  };
  const Result<bool> adopted = adopt();
  if (FailedWith(adopted, ErrorCode::kNotFound) ||
      FailedWith(adopted, ErrorCode::kPermissionDenied) || adopted == false) {
    return nullptr;
  }
  RETURN_IF_ERROR(adopted);
  return journal;
}

Status Journal::ReadSegments(std::string_view keyid,
                             const std::function<Status(json::Value)>& visit) {
  ASSIGN_OR_RETURN(const auto numbers, ListSegments(files_, directory_));
  for (const uint64_t number : numbers) {
    const std::string path = SegmentPath(directory_, number);
    ASSIGN_OR_RETURN(auto file,
                     files_.Open(path, OpenMode::kAppend, Access::kOwnerOnly));
    ASSIGN_OR_RETURN(const auto header,
                     InContext(path, ResumeSegment(*file, keyid, visit)));
    if (!header) {
      RETURN_IF_ERROR(files_.Remove(path));
      continue;
    }
    if (current_ == nullptr) header_ = *header;
    segment_numbers_.push_back(std::make_shared<const uint64_t>(number));
    current_ = std::move(file);
  }
  return files_.SyncDirectory(directory_);
}

std::string Journal::NewReceiptId() const {
  return Tagged(header_.id_secret, RandomUuid());
}

bool Journal::Issued(std::string_view receipt_id) const {
  return receipt_id == Tagged(header_.id_secret, receipt_id);
}

Journal::Hold Journal::TakeHold() {
  const std::scoped_lock lock(mutex_);
  return segment_numbers_.back();
}

Status Journal::condition() const {
  const std::scoped_lock lock(mutex_);
  return condition_;
}

// Needs `mutex_`.
Status Journal::Note(const Status& step) {
  if (condition_ && !step) {
    LOG(ERROR) << "no call can be forwarded until a restart: "
               << step.error().message;
    condition_ = step;
  }
  return condition_;
}

Status Journal::Write(std::string_view record) {
  const std::string line = SegmentLine(record);
  const std::scoped_lock lock(mutex_);
  RETURN_IF_ERROR(condition_);
  return Note(current_->Append(line));
}

Task<Status> Journal::Sync() {
  SyncRequest request;
  co_await syncs_.Join(request);
  co_return request.outcome;
}

Task<Status> Journal::StartSegment(std::optional<TreeState> log_state) {
  SyncRequest request{.next_segment = header_};
  request.next_segment->log_state = log_state;
  co_await syncs_.Join(request);
  co_return request.outcome;
}

Status Journal::AddSegment(const SegmentHeader& header) {
  std::unique_lock lock(mutex_);
  const uint64_t number =
      segment_numbers_.empty() ? 1 : *segment_numbers_.back() + 1;
  lock.unlock();
  ASSIGN_OR_RETURN(auto file,
                   CreateSegment(files_, directory_, number, header));
  lock.lock();
  segment_numbers_.push_back(std::make_shared<const uint64_t>(number));
  current_ = std::move(file);
  return {};
}

// A segment is replaced only here, and before the old one is synced, so every
// record that was written before a request began is covered by its batch.
void Journal::SyncBatch(std::span<SyncRequest* const> batch) {
  const Stopwatch stopwatch(commit_timer_);
  std::unique_lock lock(mutex_);
  const std::shared_ptr<File> file = current_;
  Status outcome = condition_;
  lock.unlock();
  for (const SyncRequest* request : batch) {
    if (outcome && request->next_segment) {
      outcome = AddSegment(*request->next_segment);
    }
  }
  if (outcome) outcome = file->Sync();
  lock.lock();
  outcome = Note(outcome);
  for (SyncRequest* request : batch) request->outcome = outcome;
}

// An intent that came back without the later record of its receipt would get a
// second one, so each removal is durable before the next begins.
Status Journal::RemoveOldestSegment() {
  std::unique_lock lock(mutex_);
  const std::string path = SegmentPath(directory_, *segment_numbers_.front());
  lock.unlock();
  const Status removed = files_.Remove(path).and_then(
      [&] { return files_.SyncDirectory(directory_); });
  lock.lock();
  if (removed) segment_numbers_.pop_front();
  return Note(removed);
}

Status Journal::DropSettledSegments(const std::function<Status()>& secure) {
  std::unique_lock lock(mutex_);
  RETURN_IF_ERROR(condition_);
  size_t settled = 0;
  while (settled + 1 < segment_numbers_.size() &&
         segment_numbers_[settled].use_count() == 1) {
    ++settled;
  }
  lock.unlock();
  if (settled > 0) RETURN_IF_ERROR(secure());
  for (; settled > 0; --settled) RETURN_IF_ERROR(RemoveOldestSegment());
  return {};
}

Status Journal::Discard() {
  RETURN_IF_ERROR(condition());
  while (!segment_numbers_.empty()) RETURN_IF_ERROR(RemoveOldestSegment());
  // What is left holds nothing, and another gateway may be looking into it.
  const auto rest = files_.List(directory_);
  for (const DirectoryEntry& entry :
       rest.value_or(std::vector<DirectoryEntry>())) {
    std::ignore = files_.Remove(JoinPath(directory_, entry.name));
  }
  std::ignore = files_.Remove(directory_);
  return {};
}

}  // namespace custody
