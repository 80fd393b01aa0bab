#ifndef SERVICES_GATEWAY_POLICY_POLICY_H_
#define SERVICES_GATEWAY_POLICY_POLICY_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/grant/grant.h"
#include "core/json/value.h"
#include "core/receipt/predicate.h"
#include "services/gateway/policy/reads.h"
#include "third_party/cedar/cedar.h"

namespace custody {

// One version of the Cedar policy file. Immutable and thread-safe.
class Policy {
 public:
  // `content` is the whole file. An error starts with "<line>:<column>: " where
  // the place is known. It must be valid under the Cedar `schema`, if one is
  // given.
  static Result<std::shared_ptr<const Policy>> Parse(
      std::string_view content, std::string_view schema = "");

  // The hex SHA-256 of the file, as it is on disk.
  const std::string& digest() const { return digest_; }
  bool has_permit() const { return has_permit_; }
  std::vector<std::string> NamedTools() const { return reads_.NamedTools(); }

  // Fails if a key of `args` differs only by case from one that a policy for
  // `tool` reads at that place.
  Status RefuseCaseVariants(std::string_view tool, const json::Value& args,
                            const json::Value& input = {}) const;

  // Any evaluation error denies, where plain Cedar would skip that policy.
  // `facts` maps each fact's name to its value. `input` is the agent's answer
  // to a tool's request for some, or null.
  PolicyDecision Decide(const Grant& grant, std::string_view tool,
                        const json::Value& args, const json::Value& facts,
                        const json::Value& input = {}) const;

 private:
  using Parsed = std::unique_ptr<CedarPolicies, void (*)(CedarPolicies*)>;

  Policy(Parsed parsed, std::span<const json::Value> policies,
         std::string digest);

  const Parsed parsed_;
  const PolicyReads reads_;
  const std::string digest_;
  const bool has_permit_;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_POLICY_POLICY_H_
