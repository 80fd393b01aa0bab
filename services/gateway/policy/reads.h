// Works out from the policies' text which parts of the context they can read.
// Only those are converted for Cedar, and only their keys are guarded by case.

#ifndef SERVICES_GATEWAY_POLICY_READS_H_
#define SERVICES_GATEWAY_POLICY_READS_H_

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/json/value.h"

namespace custody {

// A place in the context that some policy names.
struct ReadPlace {
  // True if a policy uses the value here, and not only looks into it.
  bool whole = false;
  std::map<std::string, ReadPlace, std::less<>> members;
};

class PolicyReads {
 public:
  // `policies` are in Cedar's JSON form.
  explicit PolicyReads(std::span<const json::Value> policies);

  // The context, as the policies that can apply to `tool` read it.
  const ReadPlace& For(std::string_view tool) const;

  // Those that some policy's scope names.
  std::vector<std::string> NamedTools() const;

 private:
  ReadPlace every_tool_;
  std::map<std::string, ReadPlace, std::less<>> by_tool_;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_POLICY_READS_H_
