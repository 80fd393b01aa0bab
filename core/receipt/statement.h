// The signed wrapping of a predicate, and the bundle that adds its log proof.

#ifndef CORE_RECEIPT_STATEMENT_H_
#define CORE_RECEIPT_STATEMENT_H_

#include <cstddef>
#include <string_view>

#include "core/crypto/public_key.h"
#include "core/json/value.h"
#include "core/merkle/leaf.h"
#include "core/merkle/proof.h"

namespace custody {

inline constexpr std::string_view kStatementPayloadType =
    "application/vnd.in-toto+json";
inline constexpr std::string_view kStatementType =
    "https://in-toto.io/Statement/v1";
inline constexpr std::string_view kReceiptType =
    "https://agent-custody.dev/receipt/v0.2";
inline constexpr std::string_view kAuthorizationType =
    "https://agent-custody.dev/authorization/v0.1";

inline constexpr size_t kMaxBundleBytes = size_t{256} << 20;

// The `subject` of the statement that holds `predicate`.
json::Value SubjectOf(const json::Value& predicate);

// Returns the envelope. Equal inputs give equal bytes, which lets recovery find
// an authorization in the log by signing it again.
json::Value SignStatement(std::string_view predicate_type,
                          const json::Value& predicate, const Signer& issuer);

// The statement inside an envelope, unverified, or null if there is none.
json::Value PeekStatement(const json::Value& envelope);

// The log leaf of a signed statement.
Leaf LeafOf(const json::Value& envelope);

json::Value MakeBundle(json::Value envelope, json::Value tree_head,
                       const InclusionProof& inclusion);

}  // namespace custody

#endif  // CORE_RECEIPT_STATEMENT_H_
