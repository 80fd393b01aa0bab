#ifndef SERVICES_GATEWAY_POLICY_CONTEXT_H_
#define SERVICES_GATEWAY_POLICY_CONTEXT_H_

#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/json/value.h"
#include "services/gateway/policy/reads.h"
#include "third_party/cedar/cedar.h"

namespace custody {

inline CedarText ToCedar(std::string_view text) {
  return {text.data(), text.size()};
}

// Builds a Cedar context from JSON. A null member is absent, a fraction is a
// decimal where that is exact, and what Cedar cannot hold is opaque. No JSON
// turns into an entity or any other extension value.
class CedarContext {
 public:
  // Both `reads` and the values that are added must outlive this.
  explicit CedarContext(const ReadPlace& reads);

  // Adds as much of `context.<name>` as the policies read.
  void Add(std::string_view name, const json::Value& value);

  std::span<const CedarNode> nodes() const { return nodes_; }

 private:
  void AddMember(size_t parent, std::string_view key, const json::Value& value,
                 const ReadPlace& parent_reads);
  void AddValue(size_t parent, std::string_view key, const json::Value& value,
                const ReadPlace& reads);
  CedarNode NumberNode(const json::Number& number);

  const ReadPlace& reads_;
  std::vector<CedarNode> nodes_;
  std::deque<std::string> decimals_;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_POLICY_CONTEXT_H_
