#include "core/verify/trust.h"

#include <algorithm>
#include <ranges>

#include "core/approval/rule.h"

namespace custody {

int Bar::ApproversFor(std::string_view tool) const {
  // An issuer must not escape the bar by hiding which tool it was.
  if (tool == kMaskedToolName && !approvers.empty()) {
    return std::ranges::max(approvers | std::views::values);
  }
  for (const std::string_view name : {tool, kEveryTool}) {
    if (const auto found = approvers.find(name); found != approvers.end()) {
      return found->second;
    }
  }
  return 0;
}

void Trust::AddSdkKey(const PublicKey& key) {
  if (issuers.Find(key.keyid()) != nullptr) return;
  issuers.Add(key);
  sdk_keyids.insert(key.keyid());
}

KeySet Trust::HeadKeys() const {
  KeySet keys = logs;
  // Whoever names an outside log does not want the issuer to speak for it.
  if (!log_id || keys.keys().empty()) {
    for (const PublicKey& key : issuers.keys()) keys.Add(key);
  }
  return keys;
}

std::string Trust::NameHeadSigner(std::string_view keyid) const {
  return Format("{} key {}", logs.Find(keyid) != nullptr ? "log" : "issuer",
                ShortId(keyid));
}

}  // namespace custody
