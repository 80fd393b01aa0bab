#ifndef CORE_APPROVAL_RULE_H_
#define CORE_APPROVAL_RULE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/json/value.h"

namespace custody {

// Says which top-level arguments hold a call's action fields: "amount",
// "currency" and "beneficiary". Each defaults to the argument of its own name.
class FieldMap {
 public:
  using Entries = std::map<std::string, std::string, std::less<>>;

  static Result<FieldMap> FromJson(const json::Value& value);
  json::Value ToJson() const;

  Status Map(std::string_view field, std::string_view argument);
  std::string_view ArgumentFor(std::string_view field) const;
  const Entries& entries() const { return entries_; }

 private:
  Entries entries_;
};

inline constexpr std::string_view kActionFields[] = {"amount", "currency",
                                                     "beneficiary"};
inline constexpr std::string_view kEveryTool = "*";
inline constexpr int kMaxApprovers = 64;

// Amounts above the tier before, and up to this one's, in minor units.
struct ApprovalTier {
  int64_t up_to = 0;
  int min_approvers = 0;
};

// Calls to `tool` need the signatures of `min_approvers` distinct keys.
struct ApprovalRule {
  std::string tool;
  int min_approvers = 1;  // No tier asks for more.
  FieldMap fields;
  // By currency, in rising order. They lower the number for smaller amounts.
  std::map<std::string, std::vector<ApprovalTier>, std::less<>> tiers;
  bool excludes_grant_signers = false;

  // It is `min_approvers` unless the call plainly falls in a tier, and may be
  // 0.
  int ApproversFor(const json::Value& args) const;
};

// The rule that names `tool`, else the one for kEveryTool, else null.
const ApprovalRule* FindRule(std::span<const ApprovalRule> rules,
                             std::string_view tool);

}  // namespace custody

#endif  // CORE_APPROVAL_RULE_H_
