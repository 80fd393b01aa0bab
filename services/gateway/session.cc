#include "services/gateway/session.h"

namespace custody {

std::vector<std::string> Session::consumed_fact_ids() const {
  const std::scoped_lock lock(mutex_);
  return {consumed_.begin(), consumed_.end()};
}

void Session::NoteServedFacts(const json::Value& ids) {
  const std::scoped_lock lock(mutex_);
  for (const json::Value& id : ids.items()) {
    if (id.string() != nullptr && seen_.insert(*id.string()).second) {
      consumed_.push_back(*id.string());
    }
    if (consumed_.size() > kMaxFactIds) {
      seen_.erase(consumed_.front());
      consumed_.pop_front();
    }
  }
}

}  // namespace custody
