#ifndef SERVICES_APPROVALS_CONFIG_H_
#define SERVICES_APPROVALS_CONFIG_H_

#include <chrono>
#include <string>
#include <vector>

#include "core/approval/rule.h"
#include "platform/config/config_file.h"

namespace custody {

// The `approvals` object of gateway.json, which is also the whole config of
// custody-approvals.
struct ApprovalsConfig {
  std::vector<std::string> trusted_key_files;
  std::string used_dir;
  std::chrono::seconds max_lifetime = std::chrono::hours(1);
  std::vector<ApprovalRule> rules;

  static ApprovalsConfig Read(ConfigSection& section);
};

}  // namespace custody

#endif  // SERVICES_APPROVALS_CONFIG_H_
