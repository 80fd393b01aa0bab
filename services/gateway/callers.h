#ifndef SERVICES_GATEWAY_CALLERS_H_
#define SERVICES_GATEWAY_CALLERS_H_

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/base/result.h"
#include "core/crypto/hash.h"
#include "services/gateway/gateway.h"
#include "services/gateway/session.h"

namespace custody {

// Who may call over the network. A grant is public, since every receipt holds
// one, so a caller must also prove that it is the grant's agent. Thread-safe.
class Callers {
 public:
  // One entry of the config's `agents`.
  struct Caller {
    std::string agent;
    std::optional<VerifiedGrant> configured_grant;
    std::mutex mutex;
    std::unordered_map<Hash, std::shared_ptr<Session>> sessions;
  };

  // Reads the tokens from the environment, and the grants from their files.
  static Result<std::unique_ptr<Callers>> Load(Gateway& gateway);
  explicit Callers(Gateway& gateway) : gateway_(gateway) {}

  // An `authorization` header decides if there is one; otherwise the names in a
  // verified client certificate do. Fails with kUnauthenticated.
  Result<Caller*> Identify(
      std::optional<std::string_view> authorization,
      std::span<const std::string> certificate_names) const;

  // The session of the presented grant, or of the configured one if
  // `grant_json` is empty. Fails with kPermissionDenied unless it is the
  // caller's own.
  Result<std::shared_ptr<Session>> SessionFor(Caller& caller,
                                              std::string_view grant_json);

 private:
  Status Add(const AgentConfig& config);
  Result<VerifiedGrant> OwnGrant(const Caller& caller,
                                 const Result<json::Value>& envelope);

  Gateway& gateway_;
  std::deque<Caller> callers_;
  // By digest, so that the time of a lookup says nothing about a token.
  std::unordered_map<Hash, Caller*> by_token_;
  std::map<std::string, Caller*, std::less<>> by_certificate_name_;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_CALLERS_H_
