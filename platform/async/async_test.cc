#include <latch>
#include <semaphore>

#include "core/testing/testing.h"
#include "platform/async/admission.h"
#include "platform/async/event_loop.h"
#include "platform/async/group_commit.h"

namespace custody {
namespace {

Task<> JoinThenCount(GroupCommit<int>& commits, int& item, size_t bytes,
                     std::latch& joined, std::latch& done) {
  co_await Suspend([&](Callback resume) { resume(); });
  joined.count_down();
  co_await commits.Join(item, bytes);
  done.count_down();
}

TEST(GroupCommitTest, ThoseWhoArriveDuringABatchShareTheNextOnes) {
  constexpr int kItems = 3000;
  EventLoop loop;
  std::latch joined(kItems);
  std::latch done(kItems);
  std::vector<size_t> sizes;
  GroupCommit<int> commits(loop, [&](std::span<int* const> batch) {
    joined.wait();
    sizes.push_back(batch.size());
    for (int* item : batch) ++*item;
  });
  std::vector<int> items(kItems);
  for (int& item : items)
    loop.Spawn(JoinThenCount(commits, item, 0, joined, done));
  done.wait();
  EXPECT_THAT(items, testing::Each(1));
  EXPECT_THAT(sizes, testing::Each(testing::Le(kMaxBatchItems)));
  EXPECT_LT(sizes.size(), 30);
}

TEST(GroupCommitTest, AnItemOverTheByteLimitGoesAlone) {
  EventLoop loop;
  std::latch joined(3);
  std::latch done(3);
  std::vector<size_t> sizes;
  GroupCommit<int> commits(loop, [&](std::span<int* const> batch) {
    sizes.push_back(batch.size());
  });
  std::vector<int> items(3);
  for (int& item : items)
    loop.Spawn(JoinThenCount(commits, item, kMaxBatchBytes + 1, joined, done));
  done.wait();
  EXPECT_THAT(sizes, testing::ElementsAre(1, 1, 1));
}

TEST(AdmissionTest, RefusesPastItsLimitsAndWhileDraining) {
  Admission admission;
  auto ticket = Must(admission.Enter(Admission::kMaxBytes));
  EXPECT_THAT(admission.Enter(1), FailsWith("at its limit"));
  ticket.reset();
  EXPECT_THAT(admission.Enter(1), IsOk());
  admission.Drain();
  EXPECT_THAT(admission.Enter(1), FailsWith("shutting down"));
}

}  // namespace
}  // namespace custody
