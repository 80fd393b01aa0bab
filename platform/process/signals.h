#ifndef PLATFORM_PROCESS_SIGNALS_H_
#define PLATFORM_PROCESS_SIGNALS_H_

#include "core/base/instant.h"

namespace custody {

// Makes a write to a closed pipe an error instead of the end of the process.
void SurviveBrokenPipes();

// From now on the first SIGTERM or SIGINT requests a stop. The same signal
// again ends the process at once.
void CatchStopSignals();

// These need CatchStopSignals to have been called.
void RequestStop();
// Blocks for up to `limit`, and returns true if a stop has been requested.
bool WaitForStop(Duration limit);

void WaitUntilStopped();

// Always false without CatchStopSignals.
inline bool StopRequested() { return WaitForStop(Duration(0)); }

}  // namespace custody

#endif  // PLATFORM_PROCESS_SIGNALS_H_
