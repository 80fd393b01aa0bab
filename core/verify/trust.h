#ifndef CORE_VERIFY_TRUST_H_
#define CORE_VERIFY_TRUST_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/instant.h"
#include "core/base/result.h"
#include "core/capture/commitment.h"
#include "core/crypto/public_key.h"
#include "core/merkle/tree.h"

namespace custody {

// What a private receipt calls a tool that no upstream offers.
inline constexpr std::string_view kMaskedToolName = "(unknown tool)";

// What the auditor demands, beyond what a receipt claims for itself.
struct Bar {
  bool strict = false;  // From a gateway in strict mode.
  bool proven = false;  // No check may pass as merely committed.
  bool upstream_signature = false;
  // By tool name, or "*" for the others.
  std::map<std::string, int, std::less<>> approvers;
  std::optional<Duration> max_approval_lifetime;

  int ApproversFor(std::string_view tool) const;
};

// Everything that a verifier takes from its user instead of from the receipt.
struct Trust {
  IssuerKeys issuers;
  PrincipalKeys principals;
  ApproverKeys approvers;
  // Issuers may sign tree heads too, unless these and `log_id` are both given.
  LogKeys logs;
  // The log that every tree head must name.
  std::optional<std::string> log_id;
  // A copy of the log to recompute roots from, or why it could not be read.
  std::optional<Result<MemoryTree>> log_copy;

  UpstreamKeys upstreams;
  std::optional<std::string> stripe_secret;
  std::optional<std::string> github_secret;
  std::optional<CaptureKey> capture_key;
  Bar bar;

  // The keys that may sign a tree head.
  KeySet HeadKeys() const;
};

}  // namespace custody

#endif  // CORE_VERIFY_TRUST_H_
