#ifndef CLIENT_KEYS_H_
#define CLIENT_KEYS_H_

#include <string>

#include "core/base/result.h"
#include "core/crypto/private_key.h"

namespace custody {

struct KeyPairFiles {
  std::string private_path;
  std::string public_path;

  static KeyPairFiles In(const std::string& directory, const std::string& name);
};

// Generates a key and writes both halves durably, the private one for its owner
// only. It never overwrites: if either file exists, it fails with
// kAlreadyExists and writes nothing.
Result<PrivateKey> CreateKeyPair(const KeyPairFiles& paths);

}  // namespace custody

#endif  // CLIENT_KEYS_H_
