#include "core/approval/rule.h"

#include <algorithm>

#include "core/json/write.h"

namespace custody {

Result<FieldMap> FieldMap::FromJson(const json::Value& value) {
  if (value.object() == nullptr) return Fail("must be an object");
  FieldMap fields;
  for (const auto& [field, argument] : value.members()) {
    RETURN_IF_ERROR(fields.Map(field, argument.text()));
  }
  return fields;
}

json::Value FieldMap::ToJson() const {
  json::Object object;
  for (const auto& [field, argument] : entries_) object.Set(field, argument);
  return object;
}

Status FieldMap::Map(std::string_view field, std::string_view argument) {
  if (!std::ranges::contains(kActionFields, field)) {
    return Fail("{} is not one of {}", json::Quote(field),
                Join(kActionFields, ", "));
  }
  if (argument.empty()) return Fail("{} must name an argument", field);
  entries_.insert_or_assign(std::string(field), argument);
  return {};
}

std::string_view FieldMap::ArgumentFor(std::string_view field) const {
  const auto found = entries_.find(field);
  return found == entries_.end() ? field : found->second;
}

int ApprovalRule::ApproversFor(const json::Value& args) const {
  const auto amount = args[fields.ArgumentFor("amount")].safe_integer();
  const auto listed = tiers.find(args[fields.ArgumentFor("currency")].text());
  if (!amount || *amount < 0 || listed == tiers.end()) return min_approvers;
  for (const ApprovalTier& tier : listed->second) {
    if (*amount <= tier.up_to) return tier.min_approvers;
  }
  return min_approvers;
}

const ApprovalRule* FindRule(std::span<const ApprovalRule> rules,
                             std::string_view tool) {
  for (const std::string_view name : {tool, kEveryTool}) {
    const auto found = std::ranges::find(rules, name, &ApprovalRule::tool);
    if (found != rules.end()) return &*found;
  }
  return nullptr;
}

}  // namespace custody
