#include "cli/progress_bar.h"

#include <unistd.h>

#include <chrono>

#include "platform/flags/command.h"

namespace custody::cli {

Progress ProgressBar(const char* unit) {
  if (isatty(STDERR_FILENO) == 0) return nullptr;
  using std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kRedraw(100);
  static constexpr size_t kWidth = 30;
  return [unit, next = steady_clock::now() + kRedraw, drawn = false](
             size_t done, size_t total) mutable {
    if (done == total) {
      if (drawn) WriteStderr("\r\x1b[K");
    } else if (steady_clock::now() >= next) {
      next = steady_clock::now() + kRedraw;
      drawn = true;
      WriteStderr(Format("\r[{:<{}}] {}/{} {}",
                         std::string(kWidth * done / total, '#'), kWidth, done,
                         total, unit));
    }
  };
}

}  // namespace custody::cli
