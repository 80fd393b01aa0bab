// Reading the JSON payloads that people sign: grants and approvals.

#ifndef CORE_DSSE_PAYLOAD_H_
#define CORE_DSSE_PAYLOAD_H_

#include <initializer_list>
#include <string>
#include <string_view>

#include "core/base/instant.h"
#include "core/base/result.h"
#include "core/json/value.h"

namespace custody {

inline constexpr std::string_view kPayloadVersion = "0.1";

// Parses an object whose `version` is kPayloadVersion. A member outside `known`
// is an error, because it may be a restriction that we would fail to enforce.
Result<json::Value> ParsePayload(std::string_view payload,
                                 std::initializer_list<std::string_view> known);

// A member that must be a non-empty string.
Result<std::string> ReadName(const json::Value& object, std::string_view key);

// A member that must be a strict time.
Result<Instant> ReadInstant(const json::Value& object, std::string_view key);

}  // namespace custody

#endif  // CORE_DSSE_PAYLOAD_H_
