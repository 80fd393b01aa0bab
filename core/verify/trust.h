#ifndef CORE_VERIFY_TRUST_H_
#define CORE_VERIFY_TRUST_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/instant.h"
#include "core/base/result.h"
#include "core/capture/commitment.h"
#include "core/capture/note.h"
#include "core/crypto/public_key.h"
#include "core/merkle/leaf_index.h"
#include "core/merkle/tree.h"

namespace custody {

// What the auditor demands, beyond what a receipt claims for itself.
struct Bar {
  bool strict = false;  // From a gateway in strict mode.
  bool proven = false;  // No check may pass as merely committed.
  bool upstream_signature = false;
  // A delivery must bind a whole value of the result, not part of its text.
  bool whole_binding = false;
  // The log copy must show each approval spent once, by this receipt.
  bool single_use = false;
  // By tool name, or "*" for the others.
  std::map<std::string, int, std::less<>> approvers;
  std::optional<Duration> max_approval_lifetime;

  // Takes "TOOL=N", which never lowers an earlier demand. False if malformed.
  [[nodiscard]] bool DemandApprovers(std::string_view demand);
  int ApproversFor(std::string_view tool) const;
};

// Everything that a verifier takes from its user instead of from the receipt.
struct Trust {
  IssuerKeys issuers;
  // Those of `issuers` that may not claim to be a gateway.
  std::set<std::string> sdk_keyids;
  PrincipalKeys principals;
  ApproverKeys approvers;
  // Issuers may sign tree heads too, unless these and `log_id` are both given.
  LogKeys logs;
  // The log that every tree head must name.
  std::optional<std::string> log_id;
  // A copy of the log to recompute roots from, or why it could not be read.
  std::optional<Result<MemoryTree>> log_copy;

  // Of that copy. A Verifier makes it, if the bar needs it.
  std::shared_ptr<const LeafIndex> log_index;
  UpstreamKeys upstreams;
  // A tool named here must have its results signed, and by these keys alone.
  std::map<std::string, UpstreamKeys, std::less<>> tool_keys;
  std::optional<std::string> stripe_secret;
  std::optional<std::string> github_secret;
  std::optional<CaptureKey> capture_key;
  Bar bar;
  // What every report should say about where these came from.
  std::vector<std::string> notes;

  // Trusts the key for SDK receipts only, unless it is an issuer already.
  void AddSdkKey(const PublicKey& key);

  // What a reader should know of these keys, such as one with two roles.
  std::vector<std::string> NotesOnKeys() const;

  // The keys that may sign a tree head.
  KeySet HeadKeys() const;
  // Such as "log key 9d442884f3d4".
  std::string NameHeadSigner(std::string_view keyid) const;
  // Whether it may sign only the heads of its own receipts.
  bool IsOnlyAnSdk(const std::string& keyid) const {
    return sdk_keyids.contains(keyid) && logs.Find(keyid) == nullptr;
  }
};

}  // namespace custody

#endif  // CORE_VERIFY_TRUST_H_
