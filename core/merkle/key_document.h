// The list of keys that a log or a witness publishes.

#ifndef CORE_MERKLE_KEY_DOCUMENT_H_
#define CORE_MERKLE_KEY_DOCUMENT_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/base/instant.h"
#include "core/base/result.h"
#include "core/crypto/public_key.h"
#include "core/json/value.h"

namespace custody {

inline constexpr std::string_view kLogKeysPath =
    "/.well-known/agent-custody-log.json";
inline constexpr std::string_view kWitnessKeysPath =
    "/.well-known/agent-custody-witness.json";

json::Value MakeKeyDocument(const std::optional<std::string>& log_id,
                            const PublicKey& current, Instant since,
                            const KeySet& retired);

// Fails if it lists no key, or one under an id that is not its own.
Result<KeySet> ReadKeyDocument(const json::Value& document);

}  // namespace custody

#endif  // CORE_MERKLE_KEY_DOCUMENT_H_
