#ifndef PLATFORM_RPC_BATCH_H_
#define PLATFORM_RPC_BATCH_H_

#include <utility>
#include <vector>

#include "core/base/result.h"
#include "platform/async/group_commit.h"
#include "platform/async/task.h"

namespace custody {

// Serves a batch RPC, whose messages have repeated `requests` and `responses`.
// `handle(request, response)` runs for all of them at once, so that they share
// a group commit. The first error among them fails the RPC.
template <typename Request, typename Response, typename Handler>
Task<Status> HandleBatch(Request& batch, Response& answers, Handler handle) {
  if (std::cmp_greater(batch.requests_size(), kMaxBatchItems)) {
    co_return Fail("a batch may hold at most {} requests", kMaxBatchItems);
  }
  std::vector<Task<Status>> tasks;
  for (auto& request : *batch.mutable_requests()) {
    tasks.push_back(handle(request, *answers.add_responses()));
  }
  co_return co_await AwaitAllSucceed(std::move(tasks));
}

}  // namespace custody

#endif  // PLATFORM_RPC_BATCH_H_
