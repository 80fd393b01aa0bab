#ifndef PLATFORM_RUNTIME_RUNTIME_H_
#define PLATFORM_RUNTIME_RUNTIME_H_

#include "platform/async/event_loop.h"
#include "platform/clock/clock.h"
#include "platform/files/file_system.h"
#include "platform/metrics/metrics.h"

namespace custody {

// What a service takes from the process around it. All must outlive the
// service.
struct Runtime {
  EventLoop& loop;
  FileSystem& files;
  const Clock& clock;
  Metrics& metrics;
};

// The real runtime. Making it also sets up diagnostics, so a
// service's main function makes exactly one.
class ProcessRuntime {
 public:
  ProcessRuntime();

  Runtime get() { return {loop_, RealFileSystem(), SystemClock(), metrics_}; }

 private:
  Metrics metrics_;
  EventLoop loop_;
};

}  // namespace custody

#endif  // PLATFORM_RUNTIME_RUNTIME_H_
