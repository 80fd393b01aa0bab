#include "core/verify/trust.h"

#include <algorithm>
#include <ranges>

#include "core/approval/rule.h"
#include "core/base/digits.h"

namespace custody {

bool Bar::DemandApprovers(std::string_view demand) {
  const size_t equals = demand.rfind('=');
  const auto count = ParseDigits<uint8_t>(demand.substr(equals + 1));
  if (equals == 0 || equals == std::string_view::npos || !count) return false;
  int& required = approvers[std::string(demand.substr(0, equals))];
  required = std::max<int>(required, *count);
  return true;
}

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
  return Format("{} key {}",
                logs.Find(keyid) != nullptr       ? "log"
                : IsOnlyAnSdk(std::string(keyid)) ? "SDK"
                                                  : "issuer",
                ShortId(keyid));
}

std::vector<std::string> Trust::NotesOnKeys() const {
  const std::pair<std::string_view, const KeySet*> roles[] = {
      {"issuer", &issuers},
      {"principal", &principals},
      {"approver", &approvers},
      {"log", &logs},
      {"upstream", &upstreams}};
  std::map<std::string_view, std::vector<std::string_view>> roles_of;
  for (const auto& [role, keys] : roles) {
    for (const PublicKey& key : keys->keys()) {
      roles_of[key.keyid()].push_back(role);
    }
  }
  for (const UpstreamKeys& keys : tool_keys | std::views::values) {
    for (const PublicKey& key : keys.keys()) {
      auto& held = roles_of[key.keyid()];
      if (!std::ranges::contains(held, "upstream")) {
        held.emplace_back("upstream");
      }
    }
  }
  std::vector<std::string> all = notes;
  for (const auto& [keyid, held] : roles_of) {
    if (held.size() > 1) {
      all.push_back(
          Format("key {} counts as {}", ShortId(keyid), Join(held, " and ")));
    }
  }
  return all;
}

}  // namespace custody
