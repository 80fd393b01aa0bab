#ifndef SERVICES_TRANSLOG_LOCAL_LOG_H_
#define SERVICES_TRANSLOG_LOCAL_LOG_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/crypto/private_key.h"
#include "core/merkle/tree.h"
#include "platform/async/group_commit.h"
#include "platform/runtime/runtime.h"
#include "services/translog/log.h"
#include "services/translog/log_store.h"

namespace custody {

// The log itself: what a gateway embeds and what custody-translog serves. Each
// batch of requests gets one sync and one signed head. After its store fails to
// commit, it answers nothing more, because what is durable is then unknown.
class LocalLog final : public Log, public LeafArchive {
 public:
  LocalLog(Runtime runtime, std::unique_ptr<LogStore> store, PrivateKey key,
           std::optional<std::string> log_id = std::nullopt);

  Task<Result<LogProof>> Append(std::vector<Leaf> leaves) override;
  Task<Result<LogProof>> Prove(Hash leaf) override;
  LeafArchive* archive() override { return this; }

  Task<Result<std::shared_ptr<const SignedHead>>> Head() override;
  Task<Status> ScanSince(TreeState since,
                         std::function<void(Leaf)> visit) override;
  Task<Result<TreeState>> StateAt(uint64_t size);
  Task<Result<std::vector<Hash>>> ProveConsistency(uint64_t old_size,
                                                   uint64_t new_size);

  bool healthy() const override { return !failed_; }

 private:
  struct Request {
    std::vector<Leaf> leaves;
    // Runs once the batch's leaves are added, while the store is held.
    std::function<Status(Prover&)> read;

    Status outcome;
    std::shared_ptr<const SignedHead> head;
  };

  Task<Result<LogProof>> AppendAndProve(std::vector<Leaf> leaves, Hash leaf);
  Task<Status> Read(std::function<Status(Prover&)> read);
  void RunBatch(std::span<Request* const> batch);
  Result<SignedHead> Commit(std::span<Request* const> batch);
  Status AddLeaves(std::span<Request* const> batch);

  const Clock& clock_;
  const std::unique_ptr<LogStore> store_;
  const PrivateKey key_;
  const std::optional<std::string> log_id_;
  prometheus::Gauge& size_gauge_;
  prometheus::Histogram& commit_timer_;
  GroupCommit<Request> requests_;
  Status store_condition_;
  std::atomic<bool> failed_ = false;
};

}  // namespace custody

#endif  // SERVICES_TRANSLOG_LOCAL_LOG_H_
