#include "services/gateway/serving/http_sessions.h"

#include <utility>

#include "core/crypto/private_key.h"

namespace custody {
namespace {

using std::chrono::steady_clock;

// A request under way holds a second reference.
bool IsIdle(const std::shared_ptr<HttpSession>& session, Duration limit) {
  if (session.use_count() > 1) session->Touch();
  return session->IdleTime() >= limit;
}

}  // namespace

HttpSession::HttpSession(Gateway& gateway, std::shared_ptr<Caller> caller,
                         std::shared_ptr<Session> session)
    : id_(RandomUuid()),
      caller_(std::move(caller)),
      mcp_(gateway, std::move(session)) {}

void HttpSession::Hold(std::shared_ptr<HttpReply> stream) {
  const std::scoped_lock lock(mutex_);
  if (!closed_) stream.swap(stream_);
  if (stream != nullptr) stream->EndEvents();
}

void HttpSession::Release(const HttpReply* stream) {
  const std::scoped_lock lock(mutex_);
  if (stream_.get() != stream) return;
  std::exchange(stream_, nullptr)->EndEvents();
  last_use_ = steady_clock::now();
}

void HttpSession::Touch() {
  const std::scoped_lock lock(mutex_);
  last_use_ = steady_clock::now();
}

steady_clock::duration HttpSession::IdleTime() const {
  const std::scoped_lock lock(mutex_);
  return stream_ != nullptr ? Duration(0) : steady_clock::now() - last_use_;
}

void HttpSession::Close() {
  mcp_.Close();
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  if (stream_ != nullptr) std::exchange(stream_, nullptr)->EndEvents();
}

Result<std::shared_ptr<HttpSession>> HttpSessions::Open(
    const std::shared_ptr<Caller>& caller, std::shared_ptr<Session> session) {
  const HttpConfig& limits = gateway_.parts().config.http;
  const std::string& agent = caller->config().agent;
  const std::scoped_lock lock(mutex_);
  const auto agent_is_full = [&] {
    return count_by_agent_[agent] >= limits.max_sessions_per_agent;
  };
  if (const bool own = agent_is_full();
      own || sessions_.size() >= limits.max_sessions) {
    EraseIf([&](const std::shared_ptr<HttpSession>& other) {
      return (!own || other->caller().config().agent == agent) &&
             IsIdle(other, std::chrono::minutes(1));
    });
  }
  if (agent_is_full() || sessions_.size() >= limits.max_sessions) {
    return Fail(
        ErrorCode::kOverloaded,
        "too many sessions are open; end one with DELETE, or raise http.{}",
        agent_is_full() ? "maxSessionsPerAgent" : "maxSessions");
  }
  ++count_by_agent_[agent];
  auto opened =
      std::make_shared<HttpSession>(gateway_, caller, std::move(session));
  sessions_.emplace(opened->id(), opened);
  return opened;
}

std::shared_ptr<HttpSession> HttpSessions::Find(std::string_view id,
                                                const Caller& caller) const {
  const std::scoped_lock lock(mutex_);
  const auto found = sessions_.find(id);
  if (found == sessions_.end() || &found->second->caller() != &caller) {
    return nullptr;
  }
  found->second->Touch();
  return found->second;
}

HttpSessions::Table::iterator HttpSessions::Erase(Table::iterator entry) {
  --count_by_agent_[entry->second->caller().config().agent];
  entry->second->Close();
  return sessions_.erase(entry);
}

void HttpSessions::EraseIf(
    const std::function<bool(const std::shared_ptr<HttpSession>&)>& doomed) {
  for (auto entry = sessions_.begin(); entry != sessions_.end();) {
    entry = doomed(entry->second) ? Erase(entry) : std::next(entry);
  }
}

void HttpSessions::Close(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = sessions_.find(id); found != sessions_.end()) {
    Erase(found);
  }
}

void HttpSessions::CloseIf(const std::function<bool(HttpSession&)>& doomed) {
  const std::scoped_lock lock(mutex_);
  EraseIf([&](const std::shared_ptr<HttpSession>& session) {
    return doomed(*session);
  });
}

void HttpSessions::CloseIdle(Duration limit) {
  const std::scoped_lock lock(mutex_);
  EraseIf([&](const std::shared_ptr<HttpSession>& session) {
    return IsIdle(session, limit);
  });
}

size_t HttpSessions::size() const {
  const std::scoped_lock lock(mutex_);
  return sessions_.size();
}

}  // namespace custody
