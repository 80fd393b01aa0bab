#include "client/used_approvals.h"

#include <utility>

#include "platform/markers/spent_store.h"

namespace custody {

struct UsedApprovals::Parts {
  Metrics metrics;
  EventLoop loop;
  std::unique_ptr<SpentStore> store;
};

Result<UsedApprovals> UsedApprovals::Open(const std::string& directory) {
  auto parts = std::make_shared<Parts>();
  ASSIGN_OR_RETURN(parts->store,
                   SpentStore::Open({parts->loop, RealFileSystem(),
                                     SystemClock(), parts->metrics},
                                    directory));
  return UsedApprovals(std::move(parts));
}

Status UsedApprovals::Consume(const VerifiedApproval& approval,
                              std::string receipt_id, Instant now) const {
  return parts_->loop.Run(parts_->store->Consume(
      approval, {.receipt_id = std::move(receipt_id), .consumed_at = now}));
}

}  // namespace custody
