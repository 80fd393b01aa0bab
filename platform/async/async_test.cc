#include <unistd.h>

#include <array>
#include <atomic>
#include <latch>

#include "core/testing/testing.h"
#include "platform/async/admission.h"
#include "platform/async/event_loop.h"
#include "platform/async/group_commit.h"
#include "platform/async/line_channel.h"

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
  for (int& item : items) {
    loop.Spawn(JoinThenCount(commits, item, 0, joined, done));
  }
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
    joined.wait();
    sizes.push_back(batch.size());
  });
  std::vector<int> items(3);
  for (int& item : items) {
    loop.Spawn(JoinThenCount(commits, item, kMaxBatchBytes + 1, joined, done));
  }
  done.wait();
  EXPECT_THAT(sizes, testing::ElementsAre(1, 1, 1));
}

Task<> Hop(int count, std::atomic<int>& hops, std::latch& done) {
  for (; count > 0; --count, ++hops) {
    co_await Suspend([](Callback resume) { resume(); });
  }
  done.count_down();
}

TEST(EventLoopTest, ATaskOutlivesTheHelpersThatStartedIt) {
  for (int round = 0; round < 100; ++round) {
    std::atomic<int> hops = 0;
    std::latch done(2);
    EventLoop loop;
    loop.Spawn(Hop(10'000, hops, done));
    loop.Run(Hop(10, hops, done));
    done.wait();
    EXPECT_EQ(hops, 10'010);
  }
}

TEST(LineChannelTest, ALineThatIsOverdueNeverArrivesWhole) {
  std::array<int, 2> to_peer{};
  std::array<int, 2> from_peer{};
  ASSERT_EQ(pipe(to_peer.data()) + pipe(from_peer.data()), 0);
  EventLoop loop;
  LineChannel channel(loop, from_peer[0], to_peer[1]);
  const std::string large(1 << 20, 'x');  // More than a pipe holds.
  channel.SendWithin(large, Duration(200));
  channel.SendWithin("overdue", Duration(200));
  channel.Send("last");
  std::this_thread::sleep_for(Duration(250));

  std::string received;
  for (std::array<char, 4096> buffer{}; !received.ends_with("last\n");) {
    received.append(buffer.data(),
                    read(to_peer[0], buffer.data(), buffer.size()));
  }
  EXPECT_LT(received.size(), large.size());
  EXPECT_THAT(received.substr(received.find_first_not_of('x')),
              testing::AnyOf("!\nlast\n", "last\n"));
}

TEST(AdmissionTest, RefusesPastItsLimitsAndWhileDraining) {
  Admission admission;
  auto ticket = Must(admission.Enter(Admission::kLimits.bytes));
  EXPECT_THAT(admission.Enter(1), FailsWith("at its limit"));
  ticket.reset();
  EXPECT_THAT(admission.Enter(1), IsOk());
  admission.Drain();
  EXPECT_THAT(admission.Enter(1), FailsWith("shutting down"));
}

}  // namespace
}  // namespace custody
