#include "services/gateway/agreement.h"

#include <algorithm>

#include "core/json/write.h"
#include "core/text/suggest.h"

namespace custody {
namespace {

// A shared service may rightly have rules for other gateways' tools, and a key
// may be missing for a while, so neither stops start-up.
void WarnOfDoubtfulRules(const ApprovalSettings& settings,
                         const std::vector<std::string>& offered,
                         std::vector<std::string>& warnings) {
  for (const ApprovalRule& rule : settings.rules) {
    const std::string tool = json::Quote(rule.tool);
    if (std::ranges::contains(settings.unapprovable_tools, rule.tool)) {
      warnings.push_back(
          Format("no call to {} can be approved: its rule needs more distinct "
                 "trustedKeys",
                 tool));
    }
    if (rule.tool == kEveryTool || std::ranges::contains(offered, rule.tool)) {
      continue;
    }
    if (const std::string suggestion = DidYouMean(rule.tool, offered);
        !suggestion.empty()) {
      warnings.push_back(
          Format("the approvals service has a rule for {}, which no upstream "
                 "here offers{}",
                 tool, suggestion));
    }
  }
}

}  // namespace

Result<std::string> CheckApprovalSettings(const GatewayParts& parts,
                                          const ApprovalSettings& settings,
                                          std::vector<std::string>& warnings) {
  const GatewayConfig& config = parts.config;
  if (std::ranges::contains(settings.approver_keyids, parts.key.keyid())) {
    return Fail(
        "{}: the gateway's own key is among the approvers' trustedKeys, so it "
        "could approve its own calls; give each approver a key of their own",
        config.path);
  }
  for (size_t i = 0; i < config.facts.size(); ++i) {
    if (std::ranges::contains(settings.rules, config.facts[i].tool,
                              &ApprovalRule::tool)) {
      return Fail(
          "{}: facts[{}].tool {} has an approval rule, but lookups are never "
          "approved; remove the rule or use another tool",
          config.path, i, json::Quote(config.facts[i].tool));
    }
  }
  std::vector<std::string> offered = parts.catalog->names();
  offered.append_range(config.expected_tools);
  WarnOfDoubtfulRules(settings, offered, warnings);
  return settings.store_id;
}

Result<std::string> CheckBudgetSettings(const GatewayParts& parts,
                                        const BudgetSettings& settings) {
  for (const PaymentRule& rule : parts.config.payments.rules) {
    if (!std::ranges::contains(settings.budgets, rule.budget, &Budget::id)) {
      return Fail(
          "{}: the operation rule for {} names budget {}, which the operations "
          "service does not have",
          parts.config.path, json::Quote(rule.tool), json::Quote(rule.budget));
    }
  }
  return settings.store_id;
}

}  // namespace custody
