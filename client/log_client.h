// Reading from a log or a witness over HTTP. Each call blocks, for 10 s by
// default.

#ifndef CLIENT_LOG_CLIENT_H_
#define CLIENT_LOG_CLIENT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/crypto/hash.h"
#include "core/crypto/public_key.h"
#include "core/dsse/envelope.h"
#include "platform/http/client.h"
#include "platform/http/url.h"

namespace custody {

// Keeps its connections, and waits out a brief 429.
class JsonFetcher {
 public:
  explicit JsonFetcher(Duration timeout = std::chrono::seconds(10))
      : timeout_(timeout) {}

  // Fails with kNotFound for a 404, and otherwise with kUnavailable.
  Result<json::Value> Get(const std::string& url,
                          std::optional<std::string> token = std::nullopt);

 private:
  const Duration timeout_;
  HttpClient client_;
};

// Whichever keys that host lists today. Keep their ids if it may change its
// mind.
Result<KeySet> FetchLogKeys(const Url& log);
Result<KeySet> FetchWitnessKeys(const Url& witness);

// Neither of these is verified.
Result<std::vector<Hash>> FetchConsistency(const Url& log, uint64_t old_size,
                                           uint64_t new_size);
Result<Envelope> FetchWitnessedHead(const Url& witness,
                                    const std::string& tenant);

// The name in a log's address that ends /t/<name>/, else "default".
std::string TenantOf(const Url& log);

}  // namespace custody

#endif  // CLIENT_LOG_CLIENT_H_
