#include "services/gateway/serving/callers.h"

#include <absl/log/log.h>
#include <absl/strings/ascii.h>

#include <algorithm>
#include <utility>

#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/text/unicode.h"
#include "platform/config/secret.h"
#include "platform/files/files.h"
#include "platform/http/message.h"

namespace custody {
namespace {

constexpr size_t kMinTokenLength = 16;
constexpr size_t kMaxSessionsPerCaller = 10'000;

Hash TokenDigest(std::string_view token) {
  return Sha256({absl::StripAsciiWhitespace(token)});
}

}  // namespace

Result<Hash> TokenDigestOf(const AgentConfig& agent) {
  if (agent.token_digest) return *agent.token_digest;
  const std::string token =
      ReadSecret(agent.token_variable.value()).value_or("");
  if (absl::StripAsciiWhitespace(token).size() >= kMinTokenLength) {
    return TokenDigest(token);
  }
  return Fail(
      "set {} to a secret of at least {} characters, such as the output of "
      "`openssl rand -hex 32`",
      *agent.token_variable, kMinTokenLength);
}

Caller::Caller(Gateway& gateway, AgentConfig config)
    : gateway_(gateway),
      config_(std::move(config)),
      rate_(static_cast<double>(gateway.parts().config.requests_per_second)) {
  const Runtime& runtime = gateway.parts().runtime;
  if (config_.grant_file) {
    grant_file_.emplace(runtime.files, runtime.clock, *config_.grant_file);
  }
}

Result<VerifiedGrant> Caller::OwnGrant(std::string_view grant_json) const {
  ASSIGN_OR_RETURN(const json::Value envelope,
                   InContext("grant", json::Parse(grant_json)));
  auto grant = gateway_.parts().VerifyGrant(envelope);
  if (!grant) {
    return Because("GRANT_REJECTED", Fail(ErrorCode::kPermissionDenied, "{}",
                                          grant.error().message));
  }
  if (grant->grant().agent != config_.agent) {
    return Because(
        "GRANT_REJECTED",
        Fail(ErrorCode::kPermissionDenied,
             "the grant is for agent {}, and the caller is {}",
             json::Quote(grant->grant().agent), json::Quote(config_.agent)));
  }
  return grant;
}

// One agent's lapsed grant must not keep the gateway from serving the others.
Status Caller::ReloadGrant() {
  const auto content =
      grant_file_ ? grant_file_->PollForChange() : std::nullopt;
  if (!content) return {};
  if (!*content) return std::unexpected(content->error());
  ASSIGN_OR_RETURN(
      VerifiedGrant grant,
      InContext(grant_file_->path(),
                AsUtf8Text(**content).and_then(
                    [&](std::string_view text) { return OwnGrant(text); })));
  const Status usable = gateway_.parts().CheckUsable(grant);
  LOG_IF(WARNING, !usable) << grant_file_->path() << ": "
                           << usable.error().message;
  // The agent cannot crowd out the grant that its operator gives it.
  ASSIGN_OR_RETURN(auto session, Remember(std::move(grant), SIZE_MAX));
  const std::scoped_lock lock(mutex_);
  configured_ = std::move(session);
  return {};
}

Result<std::shared_ptr<Session>> Caller::Remember(VerifiedGrant grant,
                                                  size_t most) {
  const Hash key = grant.digests().front();
  const std::scoped_lock lock(mutex_);
  if (const auto found = sessions_.find(key); found != sessions_.end()) {
    return found->second;
  }
  if (sessions_.size() >= most) {
    const Instant now = gateway_.parts().runtime.clock.Now();
    std::erase_if(sessions_, [&](const auto& entry) {
      return entry.second->grant().grant().expires_at < now;
    });
    if (sessions_.size() >= most) {
      return Fail(ErrorCode::kOverloaded,
                  "an agent may use at most {} unexpired grants", most);
    }
  }
  return sessions_[key] = std::make_shared<Session>(std::move(grant));
}

Result<std::shared_ptr<Session>> Caller::SessionFor(
    std::string_view grant_json) {
  constexpr size_t kMaxGrantBytes = size_t{64} << 10;
  if (grant_json.size() > kMaxGrantBytes) {
    return Because("GRANT_REJECTED",
                   Fail("the grant is over the limit of {}; give it to the "
                        "agent as its grantFile",
                        SizeText(kMaxGrantBytes)));
  }
  if (!grant_json.empty()) {
    ASSIGN_OR_RETURN(VerifiedGrant grant, OwnGrant(grant_json));
    return Remember(std::move(grant), kMaxSessionsPerCaller);
  }
  const std::scoped_lock lock(mutex_);
  if (configured_ != nullptr) return configured_;
  return Because(
      "GRANT_REJECTED",
      Fail(ErrorCode::kPermissionDenied,
           "a grant is required: send one, or give this agent a grantFile"));
}

Callers::Callers(Gateway& gateway)
    : gateway_(gateway),
      config_file_(gateway.parts().runtime.files, gateway.parts().runtime.clock,
                   gateway.parts().config.path) {}

Result<std::unique_ptr<Callers>> Callers::Load(Gateway& gateway) {
  auto callers = std::make_unique<Callers>(gateway);
  RETURN_IF_ERROR(callers->Replace(gateway.parts().config.agents));
  return callers;
}

Status Callers::Roster::Add(const std::shared_ptr<Caller>& caller) {
  const AgentConfig& config = caller->config();
  all.push_back(caller);
  if (config.certificate_name) {
    if (by_certificate_name.emplace(*config.certificate_name, caller).second) {
      return {};
    }
    return Fail("certificateName is an earlier entry's too");
  }
  ASSIGN_OR_RETURN(const Hash digest, TokenDigestOf(config));
  if (by_token.emplace(digest, caller).second) return {};
  return Fail("{} holds the token of an earlier entry; give each its own",
              config.token_variable.value_or("tokenSha256"));
}

// An entry that has not changed keeps its sessions.
Status Callers::Replace(const std::vector<AgentConfig>& agents) {
  const bool starting = roster_.all.empty();
  Roster next;
  for (size_t i = 0; i < agents.size(); ++i) {
    const auto known =
        std::ranges::find(roster_.all, agents[i], &Caller::config);
    const auto caller = known != roster_.all.end()
                            ? *known
                            : std::make_shared<Caller>(gateway_, agents[i]);
    const std::string place =
        Format("{}: agents[{}]", gateway_.parts().config.path, i);
    const Status granted = InContext(place, caller->ReloadGrant());
    // Later on, one bad entry must not hold up the removal of another.
    if (starting) RETURN_IF_ERROR(granted);
    LOG_IF(ERROR, !granted) << Printable(granted.error().message);
    const Status added = InContext(place, next.Add(caller));
    if (starting) RETURN_IF_ERROR(added);
    LOG_IF(ERROR, !added) << Printable(added.error().message);
  }
  for (const auto& caller : roster_.all) {
    caller->removed_ = !std::ranges::contains(next.all, caller);
  }
  const std::scoped_lock lock(mutex_);
  roster_ = std::move(next);
  return {};
}

// Needs `reload_mutex_`.
void Callers::ReloadAgents() {
  if (!config_file_.PollForChange()) return;
  const Status replaced =
      GatewayConfig::LoadAgents(gateway_.parts().runtime.files,
                                config_file_.path())
          .and_then([&](const auto& agents) { return Replace(agents); });
  LOG_IF(ERROR, !replaced)
      << "AGENTS NOT RELOADED, the last good list stays in force: "
      << Printable(replaced.error().message);
}

void Callers::Reload() {
  const std::scoped_lock lock(reload_mutex_);
  ReloadAgents();
  for (const auto& caller : roster_.all) {
    const Status reloaded = caller->ReloadGrant();
    LOG_IF(ERROR, !reloaded) << "the last good grant stays in force: "
                             << Printable(reloaded.error().message);
  }
}

std::shared_ptr<Caller> Callers::Find(
    std::optional<std::string_view> authorization,
    std::span<const std::string> certificate_names) const {
  if (authorization) {
    const auto token = BearerToken(*authorization);
    const Hash digest = TokenDigest(token.value_or(""));
    const std::scoped_lock lock(mutex_);
    const auto found = roster_.by_token.find(digest);
    return token && found != roster_.by_token.end() ? found->second : nullptr;
  }
  const std::scoped_lock lock(mutex_);
  for (const std::string& name : certificate_names) {
    const auto found = roster_.by_certificate_name.find(name);
    if (found != roster_.by_certificate_name.end()) return found->second;
  }
  return nullptr;
}

Result<std::shared_ptr<Caller>> Callers::Identify(
    std::optional<std::string_view> authorization,
    std::span<const std::string> certificate_names) {
  if (auto caller = Find(authorization, certificate_names)) return caller;
  // A token that was issued a moment ago works at once.
  const std::scoped_lock lock(reload_mutex_);
  ReloadAgents();
  if (auto caller = Find(authorization, certificate_names)) return caller;
  return Because("UNKNOWN_CALLER", Fail(ErrorCode::kUnauthenticated,
                                        "send `authorization: Bearer <token>`, "
                                        "or a client certificate, that the "
                                        "gateway's config maps to an agent"));
}

}  // namespace custody
