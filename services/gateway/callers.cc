#include "services/gateway/callers.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <cstdlib>
#include <utility>

#include "core/json/parse.h"
#include "core/json/write.h"
#include "platform/files/files.h"

namespace custody {
namespace {

constexpr size_t kMinTokenLength = 16;
constexpr size_t kMaxSessionsPerCaller = 10'000;

Hash TokenDigest(std::string_view token) {
  return Sha256({absl::StripAsciiWhitespace(token)});
}

}  // namespace

Result<std::unique_ptr<Callers>> Callers::Load(Gateway& gateway) {
  const GatewayConfig& config = gateway.parts().config;
  auto callers = std::make_unique<Callers>(gateway);
  for (size_t i = 0; i < config.agents.size(); ++i) {
    RETURN_IF_ERROR(InContext(Format("{}: agents[{}]", config.path, i),
                              callers->Add(config.agents[i])));
  }
  return callers;
}

Status Callers::Add(const AgentConfig& config) {
  Caller& caller = callers_.emplace_back();
  caller.agent = config.agent;
  if (config.grant_file) {
    const auto envelope =
        ReadJsonFile(gateway_.parts().runtime.files, *config.grant_file);
    ASSIGN_OR_RETURN(caller.configured_grant, OwnGrant(caller, envelope));
    RETURN_IF_ERROR(gateway_.CheckUsable(*caller.configured_grant));
  }
  if (config.certificate_name &&
      !by_certificate_name_.emplace(*config.certificate_name, &caller).second) {
    return Fail("certificateName is an earlier entry's too");
  }
  if (!config.token_variable) return {};
  const char* token = std::getenv(config.token_variable->c_str());
  if (token == nullptr ||
      absl::StripAsciiWhitespace(token).size() < kMinTokenLength) {
    return Fail(
        "set {} to a secret of at least {} characters, such as the output of "
        "`openssl rand -hex 32`",
        *config.token_variable, kMinTokenLength);
  }
  if (!by_token_.emplace(TokenDigest(token), &caller).second) {
    return Fail("{} holds the token of an earlier entry; give each its own",
                *config.token_variable);
  }
  return {};
}

Result<Callers::Caller*> Callers::Identify(
    std::optional<std::string_view> authorization,
    std::span<const std::string> certificate_names) const {
  constexpr std::string_view kScheme = "Bearer ";
  if (!authorization) {
    for (const std::string& name : certificate_names) {
      const auto found = by_certificate_name_.find(name);
      if (found != by_certificate_name_.end()) return found->second;
    }
  } else if (absl::StartsWithIgnoreCase(*authorization, kScheme)) {
    const auto found =
        by_token_.find(TokenDigest(authorization->substr(kScheme.size())));
    if (found != by_token_.end()) return found->second;
  }
  return Fail(
      ErrorCode::kUnauthenticated,
      "send `authorization: Bearer <token>`, or a client certificate, that the "
      "gateway's config maps to an agent");
}

Result<VerifiedGrant> Callers::OwnGrant(const Caller& caller,
                                        const Result<json::Value>& envelope) {
  RETURN_IF_ERROR(envelope);
  auto grant = gateway_.VerifyGrant(*envelope);
  if (!grant) {
    return Fail(ErrorCode::kPermissionDenied, "{}", grant.error().message);
  }
  if (grant->grant().agent != caller.agent) {
    return Fail(ErrorCode::kPermissionDenied,
                "the grant is for agent {}, and the caller is {}",
                json::Quote(grant->grant().agent), json::Quote(caller.agent));
  }
  return grant;
}

Result<std::shared_ptr<Session>> Callers::SessionFor(
    Caller& caller, std::string_view grant_json) {
  std::optional<VerifiedGrant> presented;
  if (!grant_json.empty()) {
    ASSIGN_OR_RETURN(
        presented,
        OwnGrant(caller, InContext("grant", json::Parse(grant_json))));
  }
  const std::optional<VerifiedGrant>& grant =
      presented ? presented : caller.configured_grant;
  if (!grant) {
    return Fail(
        ErrorCode::kPermissionDenied,
        "a grant is required: send one, or give this agent a grantFile");
  }
  const Hash& key = grant->digests().front();
  const std::scoped_lock lock(caller.mutex);
  if (const auto found = caller.sessions.find(key);
      found != caller.sessions.end()) {
    return found->second;
  }
  if (caller.sessions.size() == kMaxSessionsPerCaller) {
    const Instant now = gateway_.parts().runtime.clock.Now();
    const size_t expired =
        std::erase_if(caller.sessions, [&](const auto& entry) {
          return entry.second->grant().grant().expires_at < now;
        });
    if (expired == 0) {
      return Fail(ErrorCode::kOverloaded,
                  "an agent may use at most {} unexpired grants",
                  kMaxSessionsPerCaller);
    }
  }
  return caller.sessions[key] = std::make_shared<Session>(*grant);
}

}  // namespace custody
