#ifndef SERVICES_GATEWAY_SERVING_CALLERS_H_
#define SERVICES_GATEWAY_SERVING_CALLERS_H_

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "platform/async/rate_limit.h"
#include "platform/files/watched_file.h"
#include "services/gateway/gateway.h"

namespace custody {

// For an entry that has a token. Fails if its variable holds none that is fit.
Result<Hash> TokenDigestOf(const AgentConfig& agent);

// One entry of the config's `agents`. Thread-safe.
class Caller {
 public:
  Caller(Gateway& gateway, AgentConfig config);

  const AgentConfig& config() const { return config_; }
  RateLimit& rate() { return rate_; }

  // True once its entry has left the config.
  bool removed() const { return removed_; }

  // The session of the presented grant, or of the configured one if
  // `grant_json` is empty. Fails with kPermissionDenied unless it is the
  // caller's own.
  Result<std::shared_ptr<Session>> SessionFor(std::string_view grant_json);

 private:
  friend class Callers;

  Result<VerifiedGrant> OwnGrant(std::string_view grant_json) const;
  Result<std::shared_ptr<Session>> Remember(VerifiedGrant grant, size_t most);
  Status ReloadGrant();

  Gateway& gateway_;
  const AgentConfig config_;
  RateLimit rate_;
  std::atomic<bool> removed_ = false;
  std::optional<WatchedFile> grant_file_;
  std::mutex mutex_;
  std::shared_ptr<Session> configured_;
  std::unordered_map<Hash, std::shared_ptr<Session>> sessions_;
};

// Who may call over the network. A grant is public, since every receipt holds
// one, so a caller must also prove that it is the grant's agent. Thread-safe.
class Callers {
 public:
  // Reads the tokens from the environment, and the grants from their files.
  static Result<std::unique_ptr<Callers>> Load(Gateway& gateway);

  explicit Callers(Gateway& gateway);

  // An `authorization` header decides if there is one; otherwise the names in a
  // verified client certificate do. Fails with kUnauthenticated.
  Result<std::shared_ptr<Caller>> Identify(
      std::optional<std::string_view> authorization,
      std::span<const std::string> certificate_names);

  // Takes up changes to the config's `agents` and to their grant files. What
  // cannot be read stays as it was.
  void Reload();

 private:
  struct Roster {
    std::vector<std::shared_ptr<Caller>> all;
    // By digest, so that the time of a lookup says nothing about a token.
    std::unordered_map<Hash, std::shared_ptr<Caller>> by_token;
    std::map<std::string, std::shared_ptr<Caller>, std::less<>>
        by_certificate_name;

    Status Add(const std::shared_ptr<Caller>& caller);
  };

  Status Replace(const std::vector<AgentConfig>& agents);
  void ReloadAgents();
  std::shared_ptr<Caller> Find(
      std::optional<std::string_view> authorization,
      std::span<const std::string> certificate_names) const;

  Gateway& gateway_;
  std::mutex reload_mutex_;
  WatchedFile config_file_;
  mutable std::mutex mutex_;
  Roster roster_;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_SERVING_CALLERS_H_
