#include "platform/runtime/runtime.h"

#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>

#include "platform/process/signals.h"
#include "platform/runtime/diagnostics.h"

namespace custody {

ProcessRuntime::ProcessRuntime() {
  StartDiagnostics();
  SurviveBrokenPipes();
  // Otherwise each large call returns its memory to the kernel, and the next
  // faults it in again.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  // Each waiting HTTP request holds a descriptor, and the usual soft limit is
  // 1,024.
  if (rlimit descriptors{}; getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
    constexpr rlim_t kEnough = 65'536;
    descriptors.rlim_cur =
        std::max(descriptors.rlim_cur, std::min(descriptors.rlim_max, kEnough));
    setrlimit(RLIMIT_NOFILE, &descriptors);
  }
}

}  // namespace custody
