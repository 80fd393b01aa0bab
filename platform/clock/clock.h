#ifndef PLATFORM_CLOCK_CLOCK_H_
#define PLATFORM_CLOCK_CLOCK_H_

#include "core/base/instant.h"

namespace custody {

// The time of day, injected so that tests can move it. It may step back.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual Instant Now() const = 0;
};

const Clock& SystemClock();

}  // namespace custody

#endif  // PLATFORM_CLOCK_CLOCK_H_
