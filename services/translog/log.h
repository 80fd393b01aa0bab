// The log as a gateway sees it, in its own process or across gRPC.

#ifndef SERVICES_TRANSLOG_LOG_H_
#define SERVICES_TRANSLOG_LOG_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "core/base/result.h"
#include "core/crypto/hash.h"
#include "core/json/value.h"
#include "core/merkle/leaf.h"
#include "core/merkle/proof.h"
#include "platform/async/task.h"

namespace custody {

inline constexpr size_t kMaxLeavesPerAppend = 16;
// Over gRPC, a larger leaf is appended by its hash.
inline constexpr size_t kMaxLeafBytes = size_t{1} << 20;
// The gRPC metadata that names a tenant other than the default.
inline constexpr std::string_view kTenantMetadata = "custody-tenant";

inline Status CheckLeafCount(size_t count) {
  if (count >= 1 && count <= kMaxLeavesPerAppend) return {};
  return Fail("an append must hold 1 to {} leaves", kMaxLeavesPerAppend);
}

struct SignedHead {
  TreeState tree;
  json::Value envelope;
};

struct LogProof {
  InclusionProof inclusion;
  std::shared_ptr<const SignedHead> head;  // One covers a whole batch.
};

// A log whose leaves can be read back, so that being in it is enough to make a
// receipt durable.
class LeafArchive {
 public:
  virtual ~LeafArchive() = default;

  // The current, durable tree.
  virtual Task<Result<std::shared_ptr<const SignedHead>>> Head() = 0;

  // Visits every leaf that was added after `since`, unless `visit` is null.
  // Fails with kFailedPrecondition if this log was never in that state.
  virtual Task<Status> ScanSince(TreeState since,
                                 std::function<void(Leaf)> visit) = 0;
};

// Thread-safe.
class Log {
 public:
  virtual ~Log() = default;

  // Adds the leaves next to each other, all or none, and proves the last. If
  // that one is in the log already, adds nothing, so a retry is safe. Success
  // means that they are durable. After an error they may be in the log or not.
  virtual Task<Result<LogProof>> Append(std::vector<Leaf> leaves) = 0;

  // Proves the first leaf with this hash, or fails with kNotFound. A log that
  // cannot be searched fails with kFailedPrecondition.
  virtual Task<Result<LogProof>> Prove(Hash leaf) = 0;

  // Fails unless the log answers with a head that this client accepts.
  virtual Task<Status> CheckHead() { co_return Status(); }

  // True if it is known to keep only the last leaf of an append.
  virtual Task<bool> DropsLeadingLeaves() { co_return false; }

  // False once only a restart of this process can make it work again.
  virtual bool healthy() const { return true; }

  // Null for a log that is elsewhere.
  virtual LeafArchive* archive() = 0;
};

}  // namespace custody

#endif  // SERVICES_TRANSLOG_LOG_H_
