// What an upstream signs to vouch for its result.

#ifndef CORE_RECEIPT_ATTESTATION_H_
#define CORE_RECEIPT_ATTESTATION_H_

#include <string_view>

#include "core/json/value.h"

namespace custody {

inline constexpr std::string_view kUpstreamPayloadType =
    "application/vnd.agent-custody.upstream+json";

// The payload for the call in `predicate`. It covers the result's `content` and
// `isError`, and nothing else of it.
json::Value AttestedClaim(const json::Value& predicate,
                          const json::Value& result);

// Whether `envelope` is that payload, one signature and no more, so that it
// tells nothing to a reader who sees the result.
bool IsPlainAttestation(const json::Value& envelope,
                        const json::Value& predicate,
                        const json::Value& result);

}  // namespace custody

#endif  // CORE_RECEIPT_ATTESTATION_H_
