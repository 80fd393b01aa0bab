// Steps the time of day for a running process, and the times of the files that
// change meanwhile. $FAULTS_CLOCK names a file that holds a History. Monotonic
// clocks stay true.

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <initializer_list>

#include "tests/faults/replacements.h"

namespace custody::faults {
namespace {

struct History {
  struct Step {
    int64_t since_nanoseconds;  // By the true clock.
    int64_t offset_seconds;
  };
  std::atomic<int64_t> count;
  Step steps[1024];
};

// Null until the library is initialized, before which sanitizers read the
// clock.
const History* history = nullptr;

[[gnu::constructor]] void MapHistory() {
  const char* path = std::getenv("FAULTS_CLOCK");
  if (path == nullptr) return;
  const int fd = open(path, O_RDONLY | O_CLOEXEC);
  void* mapped = mmap(nullptr, sizeof(History), PROT_READ, MAP_SHARED, fd, 0);
  if (mapped == MAP_FAILED) std::abort();
  close(fd);
  history = static_cast<const History*>(mapped);
}

// At that true time, or else now.
int64_t Offset(int64_t nanoseconds = INT64_MAX) {
  if (history == nullptr) return 0;
  for (int64_t i = history->count - 1; i >= 0; --i) {
    const History::Step& step = history->steps[i];
    if (step.since_nanoseconds <= nanoseconds) return step.offset_seconds;
  }
  return 0;
}

int StepTimes(int result, struct stat* info) {
  if (result != 0) return result;
  for (timespec* time : {&info->st_mtim, &info->st_ctim}) {
    time->tv_sec += Offset(time->tv_sec * 1'000'000'000 + time->tv_nsec);
  }
  return 0;
}

// The kernel keeps the true time. A deadline after the year 2001 cannot be one
// of a monotonic clock.
timespec ForKernel(timespec deadline) {
  if (deadline.tv_sec > 1'000'000'000 && deadline.tv_sec < INT64_MAX / 2) {
    deadline.tv_sec -= Offset();
  }
  return deadline;
}

}  // namespace

int ClockGetTime(clockid_t clock, timespec* now) {
  static const auto next = Next(ClockGetTime, "clock_gettime");
  const int result = next(clock, now);
  if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) {
    now->tv_sec += Offset();
  }
  return result;
}

int GetTimeOfDay(timeval* now, void* zone) {
  static const auto next = Next(GetTimeOfDay, "gettimeofday");
  const int result = next(now, zone);
  if (now != nullptr) now->tv_sec += Offset();
  return result;
}

time_t Time(time_t* now) {
  timespec exact{};
  ClockGetTime(CLOCK_REALTIME, &exact);
  if (now != nullptr) *now = exact.tv_sec;
  return exact.tv_sec;
}

// The toolchain's libc headers turn stat and fstat into these, which later
// releases of glibc keep only under their version.
int Stat(int version, const char* path, struct stat* info) {
  static const auto next = Next(Stat, "__xstat", "GLIBC_2.2.5");
  return StepTimes(next(version, path, info), info);
}

int StatOpen(int version, int fd, struct stat* info) {
  static const auto next = Next(StatOpen, "__fxstat", "GLIBC_2.2.5");
  return StepTimes(next(version, fd, info), info);
}

int TimedWait(pthread_cond_t* condition, pthread_mutex_t* mutex,
              const timespec* deadline) {
  // Without a version, an older glibc gives the one for an older structure.
  static const auto next =
      Next(TimedWait, "pthread_cond_timedwait", "GLIBC_2.3.2");
  const timespec true_deadline = ForKernel(*deadline);
  return next(condition, mutex, &true_deadline);
}

// Abseil, and so gRPC, waits on a futex.
int64_t Syscall(int64_t number, int64_t a, int64_t b, int64_t c, int64_t d,
                int64_t e, int64_t f) {
  // No guarded static, since a thread that waits on a guard comes here again.
  static constinit std::atomic<decltype(&Syscall)> next = nullptr;
  if (next == nullptr) next = Next(Syscall, "syscall");
  timespec deadline{};
  if (number == SYS_futex && (b & FUTEX_CLOCK_REALTIME) != 0 && d != 0) {
    deadline = ForKernel(*std::bit_cast<const timespec*>(d));
    d = std::bit_cast<int64_t>(&deadline);
  }
  return next.load()(number, a, b, c, d, e, f);
}

}  // namespace custody::faults
