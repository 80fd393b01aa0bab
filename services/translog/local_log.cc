#include "services/translog/local_log.h"

#include <absl/log/log.h>
#include <prometheus/gauge.h>

#include <unordered_set>
#include <utility>

#include "core/merkle/tree_head.h"

namespace custody {

LocalLog::LocalLog(Runtime runtime, std::unique_ptr<LogStore> store,
                   PrivateKey key, std::optional<std::string> log_id)
    : clock_(runtime.clock),
      store_(std::move(store)),
      key_(std::move(key)),
      log_id_(std::move(log_id)),
      size_gauge_(
          runtime.metrics.Gauge("custody_log_leaves", "Leaves in the log.")),
      commit_timer_(runtime.metrics.CommitTimer("log")),
      requests_(runtime.loop, [this](auto batch) { RunBatch(batch); }) {
  size_gauge_.Set(static_cast<double>(store_->size()));
}

Task<Result<LogProof>> LocalLog::Append(std::vector<Leaf> leaves) {
  CO_RETURN_IF_ERROR(CheckLeafCount(leaves.size()));
  const Hash last = leaves.back().hash;
  co_return co_await AppendAndProve(std::move(leaves), last);
}

Task<Result<LogProof>> LocalLog::Prove(Hash leaf) {
  return AppendAndProve({}, leaf);
}

Task<Result<LogProof>> LocalLog::AppendAndProve(std::vector<Leaf> leaves,
                                                Hash leaf) {
  size_t bytes = 0;
  for (const Leaf& each : leaves) {
    bytes += each.content ? each.content->size() : 0;
  }
  LogProof proof;
  Request request{.leaves = std::move(leaves)};
  request.read = [&](Prover& prover) -> Status {
    ASSIGN_OR_RETURN(const auto index, store_->Find(leaf));
    if (!index) return Fail(ErrorCode::kNotFound, "no leaf has that hash");
    ASSIGN_OR_RETURN(proof.inclusion, prover.Inclusion(*index, store_->size()));
    return {};
  };
  co_await requests_.Join(request, bytes);
  CO_RETURN_IF_ERROR(request.outcome);
  proof.head = std::move(request.head);
  co_return proof;
}

Task<Result<std::shared_ptr<const SignedHead>>> LocalLog::Head() {
  Request request;
  co_await requests_.Join(request);
  CO_RETURN_IF_ERROR(request.outcome);
  co_return request.head;
}

Task<Status> LocalLog::Read(std::function<Status(Prover&)> read) {
  Request request{.read = std::move(read)};
  co_await requests_.Join(request);
  co_return request.outcome;
}

Task<Status> LocalLog::ScanSince(TreeState since,
                                 std::function<void(Leaf)> visit) {
  return Read([this, since,
               visit = std::move(visit)](Prover& prover) -> Status {
    if (prover.StateAt(since.size) != since) {
      return Fail(ErrorCode::kFailedPrecondition,
                  "the log never had the expected root at size {}", since.size);
    }
    return visit ? store_->Scan(since.size, visit) : Status();
  });
}

Task<Result<std::vector<Hash>>> LocalLog::ProveConsistency(uint64_t old_size,
                                                           uint64_t new_size) {
  std::vector<Hash> proof;
  CO_RETURN_IF_ERROR(co_await Read([&](Prover& prover) -> Status {
    ASSIGN_OR_RETURN(proof, prover.Consistency(old_size, new_size));
    return {};
  }));
  co_return proof;
}

Task<Result<TreeState>> LocalLog::StateAt(uint64_t size) {
  TreeState state;
  CO_RETURN_IF_ERROR(co_await Read([&](Prover& prover) -> Status {
    ASSIGN_OR_RETURN(state, prover.StateAt(size));
    return {};
  }));
  co_return state;
}

Status LocalLog::AddLeaves(std::span<Request* const> batch) {
  std::vector<LogStore::LeafGroup> groups;
  std::unordered_set<Hash> in_batch;
  for (const Request* request : batch) {
    if (request->leaves.empty()) continue;
    const Hash& last = request->leaves.back().hash;
    ASSIGN_OR_RETURN(const auto stored, store_->Find(last));
    if (stored || in_batch.contains(last)) continue;
    for (const Leaf& leaf : request->leaves) in_batch.insert(leaf.hash);
    groups.emplace_back(request->leaves);
  }
  return store_->Add(groups);
}

// The proofs and the head are worked out while the disk writes. They leave this
// function only if the sync succeeds, so no head exists for what is not
// durable.
Result<SignedHead> LocalLog::Commit(std::span<Request* const> batch) {
  const Stopwatch stopwatch(commit_timer_);
  RETURN_IF_ERROR(AddLeaves(batch));
  Prover prover(*store_);
  TreeHead head{.timestamp = clock_.Now(), .log_id = log_id_};
  ASSIGN_OR_RETURN(head.tree, prover.StateAt(store_->size()));
  for (Request* request : batch) {
    if (request->read) request->outcome = request->read(prover);
  }
  SignedHead prepared{.tree = head.tree,
                      .envelope = head.SignWith(key_).ToJson()};
  RETURN_IF_ERROR(store_->Sync());
  return prepared;
}

void LocalLog::RunBatch(std::span<Request* const> batch) {
  SignedHead head;
  if (store_condition_) {
    store_condition_ = store_->Exclusively([&]() -> Status {
      ASSIGN_OR_RETURN(head, Commit(batch));
      return {};
    });
  }
  if (!store_condition_) {
    const std::string& cause = store_condition_.error().message;
    LOG_IF(ERROR, !failed_.exchange(true))
        << "the log takes no more writes until it is restarted: " << cause;
    for (Request* request : batch) {
      request->outcome = Fail(ErrorCode::kUnavailable, "{}", cause);
    }
    return;
  }
  size_gauge_.Set(static_cast<double>(head.tree.size));
  const auto shared = std::make_shared<const SignedHead>(std::move(head));
  for (Request* request : batch) request->head = shared;
}

}  // namespace custody
