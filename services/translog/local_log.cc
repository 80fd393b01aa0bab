#include "services/translog/local_log.h"

#include <absl/log/log.h>
#include <prometheus/gauge.h>

#include <algorithm>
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
      requests_(
          runtime.loop, [this](auto batch) { RunBatch(batch); },
          store_->is_remote() ? WaitsFor::kPeer : WaitsFor::kDisk) {
  NoteSize(store_->size());
}

// The gauge is the sum over a process's logs.
void LocalLog::NoteSize(uint64_t size) {
  size_gauge_.Increment(static_cast<double>(size - size_.exchange(size)));
}

Task<Result<LogProof>> LocalLog::Append(std::vector<Leaf> leaves) {
  CO_RETURN_IF_ERROR(CheckLeafCount(leaves.size()));
  const Hash last = leaves.back().hash;
  CO_ASSIGN_OR_RETURN(FoundLeaf found, co_await AppendAndLocate(
                                           std::move(leaves), {.leaf = last}));
  co_return std::move(found.proof);
}

Task<Result<LogProof>> LocalLog::Prove(Hash leaf) {
  CO_ASSIGN_OR_RETURN(FoundLeaf found, co_await Locate({.leaf = leaf}));
  co_return std::move(found.proof);
}

Task<Result<FoundLeaf>> LocalLog::Locate(LeafQuery query) {
  return AppendAndLocate({}, query);
}

Status LocalLog::Locate(const LeafQuery& query, Prover& prover,
                        FoundLeaf& found) const {
  const uint64_t size = query.tree_size.value_or(store_->size());
  const Hash* hash = std::get_if<Hash>(&query.leaf);
  ASSIGN_OR_RETURN(const std::optional<uint64_t> index,
                   hash != nullptr
                       ? store_->Find(*hash)
                       : std::optional(std::get<uint64_t>(query.leaf)));
  if (!index || *index >= size) {
    return Fail(ErrorCode::kNotFound, "no leaf has that {}",
                hash != nullptr ? "hash" : "index");
  }
  RETURN_IF_ERROR(store_->FetchPathOf(*index));
  ASSIGN_OR_RETURN(found.proof.inclusion, prover.Inclusion(*index, size));
  ASSIGN_OR_RETURN(
      found.hash,
      hash != nullptr ? *hash : store_->Node({.level = 0, .index = *index}));
  return {};
}

Task<Result<FoundLeaf>> LocalLog::AppendAndLocate(std::vector<Leaf> leaves,
                                                  LeafQuery query) {
  size_t bytes = 0;
  for (const Leaf& each : leaves) {
    bytes += each.content ? each.content->size() : 0;
  }
  FoundLeaf found;
  Request request{.leaves = std::move(leaves)};
  request.read = [&](Prover& prover) { return Locate(query, prover, found); };
  co_await requests_.Join(request, bytes);
  CO_RETURN_IF_ERROR(request.outcome);
  found.proof.head = std::move(request.head);
  co_return found;
}

Task<Result<uint64_t>> LocalLog::CurrentSize() {
  uint64_t size = 0;
  CO_RETURN_IF_ERROR(co_await Read([&](Prover& /*prover*/) {
    size = store_->size();
    return Status();
  }));
  co_return size;
}

Task<Result<std::vector<Hash>>> LocalLog::Nodes(NodeId first, uint64_t count) {
  std::vector<Hash> nodes(count);
  CO_RETURN_IF_ERROR(co_await Read([&](Prover& /*prover*/) -> Status {
    std::vector<NodeId> ids;
    for (NodeId id = first; ids.size() < count; ++id.index) ids.push_back(id);
    RETURN_IF_ERROR(store_->FetchNodes(ids));
    for (size_t i = 0; i < count; ++i) {
      ASSIGN_OR_RETURN(nodes[i], store_->Node(ids[i]));
    }
    return {};
  }));
  co_return nodes;
}

Task<Status> LocalLog::Scan(uint64_t begin, uint64_t end,
                            std::function<void(Leaf)> visit) {
  return Read([this, begin, end, visit = std::move(visit)](Prover& /*prover*/) {
    return store_->Scan(begin, end, visit);
  });
}

Task<Result<std::shared_ptr<const SignedHead>>> LocalLog::Head() {
  Request request;
  co_await requests_.Join(request);
  CO_RETURN_IF_ERROR(request.outcome);
  co_return request.head;
}

Task<Status> LocalLog::Read(std::function<Status(Prover&)> read) {
  Request request{.read = std::move(read), .wants_head = false};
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
    return visit ? store_->Scan(since.size, store_->size(), visit) : Status();
  });
}

Task<Result<std::vector<Hash>>> LocalLog::ProveConsistency(uint64_t old_size,
                                                           uint64_t new_size) {
  std::vector<Hash> proof;
  CO_RETURN_IF_ERROR(co_await Read([&](Prover& prover) -> Status {
    RETURN_IF_ERROR(store_->FetchPathOf(old_size - 1));
    RETURN_IF_ERROR(store_->FetchPathOf(new_size));
    ASSIGN_OR_RETURN(proof, prover.Consistency(old_size, new_size));
    return {};
  }));
  co_return proof;
}

Task<Result<TreeState>> LocalLog::StateAt(uint64_t size) {
  TreeState state;
  CO_RETURN_IF_ERROR(co_await Read([&](Prover& prover) -> Status {
    RETURN_IF_ERROR(store_->FetchPathOf(size));
    ASSIGN_OR_RETURN(state, prover.StateAt(size));
    return {};
  }));
  co_return state;
}

Status LocalLog::AddLeaves(std::span<Request* const> batch) {
  std::vector<Hash> lasts;
  for (const Request* request : batch) {
    if (!request->leaves.empty()) lasts.push_back(request->leaves.back().hash);
  }
  RETURN_IF_ERROR(store_->FetchIndexes(lasts));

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
  SignedHead prepared{.tree = head.tree};
  if (std::ranges::any_of(batch, &Request::wants_head)) {
    prepared.envelope = head.SignWith(key_).ToJson();
  }
  RETURN_IF_ERROR(store_->Sync());
  return prepared;
}

void LocalLog::RunBatch(std::span<Request* const> batch) {
  SignedHead head;
  if (store_condition_ || store_->is_remote()) {
    store_condition_ = store_->Exclusively([&]() -> Status {
      ASSIGN_OR_RETURN(head, Commit(batch));
      return {};
    });
  }
  if (!store_condition_) {
    Error cause = store_condition_.error();
    cause.code = ErrorCode::kUnavailable;
    if (store_->is_remote()) {
      LOG_EVERY_N_SEC(ERROR, 60) << "the log cannot answer: " << cause.message;
    } else if (!failed_.exchange(true)) {
      LOG(ERROR) << "the log takes no more writes until it is restarted: "
                 << cause.message;
    }
    for (Request* request : batch) request->outcome = std::unexpected(cause);
    return;
  }
  NoteSize(head.tree.size);
  const auto shared = std::make_shared<const SignedHead>(std::move(head));
  for (Request* request : batch) request->head = shared;
}

}  // namespace custody
