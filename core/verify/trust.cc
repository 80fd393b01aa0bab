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

KeySet Trust::HeadKeys() const {
  KeySet keys = logs;
  // Whoever names an outside log does not want the issuer to speak for it.
  if (!log_id || keys.keys().empty()) {
    for (const PublicKey& key : issuers.keys()) keys.Add(key);
  }
  return keys;
}

}  // namespace custody
