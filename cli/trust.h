#ifndef CLI_TRUST_H_
#define CLI_TRUST_H_

#include <optional>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/verify/trust.h"
#include "platform/flags/trust_flags.h"
#include "platform/http/url.h"

namespace custody::cli {

// TrustFlags::Load, and the keys that --log-url supplies.
Result<Trust> LoadTrust(const TrustFlags& flags);

// Fails for an address that would let anyone on the way supply the keys.
Status CheckKeySource(std::string_view flag, const Url& url,
                      std::string_view alternative);

// To standard error, for a command whose output has no place for them.
void PrintNotes(const Trust& trust);

}  // namespace custody::cli

#endif  // CLI_TRUST_H_
