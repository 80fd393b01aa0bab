#include "services/approvals/config.h"

#include <algorithm>
#include <utility>

#include "core/json/write.h"

namespace custody {
namespace {

ApprovalRule ReadRule(ConfigSection& section) {
  ApprovalRule rule{.tool = section.String("tool"),
                    .min_approvers = static_cast<int>(
                        section.Integer("minApprovers", 1, 1, kMaxApprovers))};
  if (rule.tool != kEveryTool && rule.tool.contains('*')) {
    section.Reject("tool",
                   "is not a pattern; name each tool, or use \"*\" for all");
  }
  if (!section.Has("fields")) return rule;
  ConfigSection& fields = section.Section("fields");
  for (const std::string_view field : kActionFields) {
    // OptionalString has reported an empty name, which is all that Map refuses.
    if (const auto argument = fields.OptionalString(field)) {
      std::ignore = rule.fields.Map(field, *argument);
    }
  }
  return rule;
}

}  // namespace

ApprovalsConfig ApprovalsConfig::Read(ConfigSection& section) {
  ApprovalsConfig config{.trusted_key_files = section.Paths("trustedKeys"),
                         .used_dir = section.Path("usedDir")};
  constexpr int64_t kTenYears = 315'360'000;
  config.max_lifetime = std::chrono::seconds(section.Integer(
      "maxLifetimeSeconds", config.max_lifetime.count(), 1, kTenYears));
  for (ConfigSection* entry : section.Sections("tools")) {
    ApprovalRule rule = ReadRule(*entry);
    if (std::ranges::contains(config.rules, rule.tool, &ApprovalRule::tool)) {
      entry->Reject("tool", Format("repeats {}; keep one rule for each tool",
                                   json::Quote(rule.tool)));
    }
    config.rules.push_back(std::move(rule));
  }
  section.RejectUnsupported("requests", "pending approval requests");
  return config;
}

}  // namespace custody
