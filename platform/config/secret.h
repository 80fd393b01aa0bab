#ifndef PLATFORM_CONFIG_SECRET_H_
#define PLATFORM_CONFIG_SECRET_H_

#include <string>

#include "core/base/result.h"

namespace custody {

// The value of an environment variable, less any line ending. The error reads
// on from the setting that names it. It repeats the name only if that looks
// like one, in case the secret itself was given by mistake.
Result<std::string> ReadSecret(const std::string& variable);

}  // namespace custody

#endif  // PLATFORM_CONFIG_SECRET_H_
