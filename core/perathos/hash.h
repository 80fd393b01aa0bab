#ifndef CORE_PERATHOS_HASH_H_
#define CORE_PERATHOS_HASH_H_

#include <string>

#include "core/crypto/hash.h"
#include "core/json/value.h"

namespace custody::perathos {

// JSON as Perathos writes it for hashing, which is Python's way: keys by code
// point, integers with all their digits, and floats such as 1.0 and 1e-07.
std::string Canonical(const json::Value& value);

// Covers every member but `receipt_hash` and `signature`.
Hash ReceiptHash(json::Value receipt);

}  // namespace custody::perathos

#endif  // CORE_PERATHOS_HASH_H_
