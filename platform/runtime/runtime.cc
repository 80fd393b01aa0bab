#include "platform/runtime/runtime.h"

#include <absl/log/globals.h>
#include <absl/log/initialize.h>

#include "platform/process/signals.h"

namespace custody {

ProcessRuntime::ProcessRuntime() {
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfo);
  SurviveBrokenPipes();
}

}  // namespace custody
