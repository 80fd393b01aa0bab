#ifndef SERVICES_TRANSLOG_TENANTS_RECORD_H_
#define SERVICES_TRANSLOG_TENANTS_RECORD_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>

#include "core/crypto/hash.h"

namespace custody {

// What the operator has decided about one tenant.
struct TenantRecord {
  std::string id;
  std::optional<std::string> log_id;
  std::string plan = "unlimited";
  std::optional<uint64_t> quota;  // Leaves a month.
  bool hash_only = false;
  std::string created_at;
  std::string disabled_at;  // Empty unless it is disabled.

  std::unordered_set<Hash> live_tokens;
  // Revoking its last token must not leave a log open.
  bool has_had_token = false;

  bool Accepts(std::string_view token) const {
    return live_tokens.contains(Sha256({token}));
  }
};

}  // namespace custody

#endif  // SERVICES_TRANSLOG_TENANTS_RECORD_H_
