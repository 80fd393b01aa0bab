#ifndef PLATFORM_FLAGS_TRUST_FLAGS_H_
#define PLATFORM_FLAGS_TRUST_FLAGS_H_

#include <optional>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/verify/trust.h"
#include "platform/flags/command.h"

namespace custody {

// The flags that tell a verifier whom to trust.
struct TrustFlags {
  std::vector<std::string> issuer_keys;
  std::vector<std::string> principal_keys;
  std::vector<std::string> approval_keys;
  std::vector<std::string> log_keys;
  std::optional<std::string> log_id;
  std::vector<std::string> upstream_keys;
  std::optional<std::string> stripe_secret_variable;
  std::optional<std::string> github_secret_variable;
  std::optional<std::string> capture_key_variable;
  Bar bar;  // Load fills in the parts that the next two give.
  std::vector<std::string> required_approvers;
  std::optional<double> max_approval_seconds;

  void AddTo(Command& command);
  // Only those that say who signs tree heads. Returns --issuer-key.
  Flag AddHeadKeysTo(Command& command);
  Result<Trust> Load() const;
};

}  // namespace custody

#endif  // PLATFORM_FLAGS_TRUST_FLAGS_H_
