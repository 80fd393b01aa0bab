#ifndef SERVICES_GATEWAY_EVIDENCE_JOURNAL_H_
#define SERVICES_GATEWAY_EVIDENCE_JOURNAL_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/json/value.h"
#include "core/merkle/proof.h"
#include "platform/async/group_commit.h"
#include "platform/runtime/runtime.h"
#include "services/gateway/evidence/segment.h"

namespace custody {

// One gateway process's notes on calls whose evidence is not yet safe
// elsewhere: a directory of segments, locked for as long as this object lives.
// After a failed write or sync it takes no more. Thread-safe.
class Journal {
 public:
  // While one lives, the journal keeps everything written since it was taken.
  using Hold = std::shared_ptr<const void>;

  // Makes a new journal inside `parent`. `log_state` is the embedded log's
  // present state, where recovery will start reading; absent for a remote log.
  static Result<std::unique_ptr<Journal>> Create(
      Runtime runtime, const std::string& parent, std::string keyid,
      StoreNames stores, std::optional<TreeState> log_state);

  // Takes over the journal of a process that has ended, and visits its records.
  // Returns null if it is in use, gone, or belongs to a key other than `keyid`.
  static Result<std::unique_ptr<Journal>> Adopt(
      Runtime runtime, const std::string& directory, std::string_view keyid,
      const std::function<Status(json::Value)>& visit);

  const std::string& directory() const { return directory_; }
  const StoreNames& stores() const { return header_.stores; }
  // As given for the oldest segment when this was created or adopted.
  const std::optional<TreeState>& log_start() const {
    return header_.log_state;
  }

  // A random UUID that Issued recognizes. This lets a leaf in a log that
  // several gateways share stand in for a record here, saving a sync.
  std::string NewReceiptId() const;
  bool Issued(std::string_view receipt_id) const;

  Hold TakeHold();
  Status condition() const;

  // `record` is a line of JSON. It survives a crash now, and power loss only
  // after Sync.
  Status Write(std::string_view record);
  Task<Status> Sync();

  // These three are for one caller at a time. A checkpoint starts a segment,
  // and later drops the older ones that no Hold needs, once `secure` has made
  // the outcomes of their calls durable.
  Task<Status> StartSegment(std::optional<TreeState> log_state);
  Status DropSettledSegments(const std::function<Status()>& secure);
  // Deletes the journal. The outcome of every call in it must be durable.
  Status Discard();

 private:
  struct SyncRequest {
    std::optional<SegmentHeader> next_segment;
    Status outcome;
  };

  Journal(Runtime runtime, std::string directory);

  Result<bool> TryLock();
  Status ReadSegments(std::string_view keyid,
                      const std::function<Status(json::Value)>& visit);
  Status AddSegment(const SegmentHeader& header);
  Status RemoveOldestSegment();
  void SyncBatch(std::span<SyncRequest* const> batch);
  Status Note(const Status& step);

  FileSystem& files_;
  const std::string directory_;
  prometheus::Histogram& commit_timer_;
  GroupCommit<SyncRequest> syncs_;
  std::unique_ptr<File> lock_;
  SegmentHeader header_;

  mutable std::mutex mutex_;
  // Oldest first. A Hold is a copy of the pointer that was last at the time.
  std::deque<std::shared_ptr<const uint64_t>> segment_numbers_;
  std::shared_ptr<File> current_;
  Status condition_;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_EVIDENCE_JOURNAL_H_
