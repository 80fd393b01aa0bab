#include "platform/clock/clock.h"

namespace custody {

const Clock& SystemClock() {
  struct Real final : Clock {
    Instant Now() const override {
      return std::chrono::floor<Duration>(std::chrono::system_clock::now());
    }
  };
  static const Clock& clock = *new Real();
  return clock;
}

}  // namespace custody
