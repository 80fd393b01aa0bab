// A commitment stands in a private receipt for a value that is withheld: a
// salted digest of it and, in the encrypted form, the value under AES-256-GCM.

#ifndef CORE_CAPTURE_COMMITMENT_H_
#define CORE_CAPTURE_COMMITMENT_H_

#include <string>
#include <string_view>
#include <utility>

#include "core/base/result.h"
#include "core/capture/path.h"
#include "core/json/value.h"

namespace custody {

inline constexpr size_t kSaltSize = 16;
inline constexpr size_t kIvSize = 12;

// A withheld value with its salt, as 16 raw bytes.
struct Opening {
  std::string salt;
  json::Value value;
};

// Whether the value is shaped like one. Only a receipt's note makes it one.
bool IsCommitment(const json::Value& value);
bool IsEncrypted(const json::Value& commitment);

std::string SaltedDigest(const json::Value& value, std::string_view salt);

json::Object DigestCommitment(const json::Value& value, std::string_view salt);

// What a salts file calls the commitment at `path`.
std::string SaltName(const Path& path);

// Reads `{salt, value}`, and fails unless they are what was committed to.
Result<Opening> OpenWith(const json::Value& commitment,
                         const json::Value& claim);

class CaptureKey {
 public:
  // 32 bytes, as 64 hex digits or 44 characters of base64.
  static Result<CaptureKey> Parse(std::string_view text);

  const std::string& keyid() const { return keyid_; }

  // The commitment for `path` in that receipt. `iv` must be fresh random bytes.
  json::Value Encrypt(const json::Value& value, std::string_view salt,
                      std::string_view iv, std::string_view receipt_id,
                      const Path& path) const;

  // Fails unless the commitment was encrypted under this key, for this place in
  // this receipt, and holds the value that it commits to.
  Result<Opening> Decrypt(const json::Value& commitment,
                          std::string_view receipt_id, const Path& path) const;

 private:
  explicit CaptureKey(std::string bytes);

  std::string bytes_;
  std::string keyid_;
};

}  // namespace custody

#endif  // CORE_CAPTURE_COMMITMENT_H_
