#ifndef SERVICES_GATEWAY_SESSION_H_
#define SERVICES_GATEWAY_SESSION_H_

#include <deque>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/grant/grant.h"
#include "core/json/value.h"

namespace custody {

// One grant in use, and the ids of the facts that tools have shown its agent.
// Thread-safe.
class Session {
 public:
  // Every receipt repeats them, so past this many the oldest are dropped.
  static constexpr size_t kMaxFactIds = 10'000;

  explicit Session(VerifiedGrant grant) : grant_(std::move(grant)) {}

  const VerifiedGrant& grant() const { return grant_; }

  // In order of first sight.
  std::vector<std::string> consumed_fact_ids() const;
  // Adds the strings of a JSON array.
  void NoteServedFacts(const json::Value& ids);

 private:
  const VerifiedGrant grant_;
  mutable std::mutex mutex_;
  std::deque<std::string> consumed_;
  std::set<std::string> seen_;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_SESSION_H_
