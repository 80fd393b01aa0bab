#ifndef CORE_CAPTURE_EXPOSURE_H_
#define CORE_CAPTURE_EXPOSURE_H_

#include <string>
#include <vector>

#include "core/json/value.h"

namespace custody {

// Which of "args", "result" and "facts" a verified receipt would publish: those
// that hold data of which its note withholds nothing. The original inside a
// reconciliation counts too.
std::vector<std::string> ClearSides(const json::Value& predicate);

}  // namespace custody

#endif  // CORE_CAPTURE_EXPOSURE_H_
