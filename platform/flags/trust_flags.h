#ifndef PLATFORM_FLAGS_TRUST_FLAGS_H_
#define PLATFORM_FLAGS_TRUST_FLAGS_H_

#include <optional>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/verify/trust.h"
#include "platform/flags/command.h"

namespace custody {

// The flags that tell a verifier whom to trust, and the file that can hold
// them.
struct TrustFlags {
  std::optional<std::string> trust_file;
  std::vector<std::string> issuer_keys;
  std::vector<std::string> sdk_keys;
  std::vector<std::string> principal_keys;
  std::vector<std::string> approval_keys;
  std::vector<std::string> log_keys;
  std::optional<std::string> log_url;
  std::vector<std::string> log_keyids;
  std::optional<std::string> log_id;
  std::optional<std::string> log_file;
  std::vector<std::string> witness_keys;
  std::vector<std::string> upstream_keys;
  std::vector<std::string> tool_keys;  // TOOL=PUB
  std::optional<std::string> stripe_secret_variable;
  std::optional<std::string> github_secret_variable;
  std::optional<std::string> capture_key_variable;
  Bar bar;  // Load fills in the parts that the next two give.
  std::vector<std::string> required_approvers;  // TOOL=N
  std::optional<double> max_approval_seconds;

  enum class Network : bool { kNone, kAllowed };

  // All that a receipt is verified with.
  void AddTo(Command& command, Network network = Network::kAllowed);
  // Parts of that.
  void AddIssuersTo(Command& command);
  void AddLogTo(Command& command, Network network = Network::kAllowed);
  void AddCaptureKeyTo(Command& command);

  // Takes in the --trust file. Flags add to its lists, and replace its single
  // values.
  Status ReadTrustFile();
  // The same, and fails unless some issuer is then trusted.
  Status Complete();

  // For a command that reads no secret, so that their variables need not be
  // set.
  void ForgetSecrets();

  // Reads the keys, the secrets and the log copy. It fetches nothing.
  Result<Trust> Load() const;
};

}  // namespace custody

#endif  // PLATFORM_FLAGS_TRUST_FLAGS_H_
