#ifndef SERVICES_GATEWAY_TOOL_CATALOG_H_
#define SERVICES_GATEWAY_TOOL_CATALOG_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/grant/grant.h"
#include "core/json/value.h"
#include "platform/async/task.h"
#include "services/gateway/mcp/upstream.h"

namespace custody {

// The upstreams, and the tools that they offered at start-up. Thread-safe once
// all have been added.
class ToolCatalog {
 public:
  // Fails if the upstream cannot be listed, or offers a name that is taken.
  Task<Status> Add(std::string name, std::unique_ptr<Upstream> upstream);

  // In upstream order.
  const std::vector<std::string>& names() const { return names_; }
  json::Array DefinitionsFor(const Grant& grant) const;
  bool Offers(std::string_view tool) const { return tools_.contains(tool); }

  // The upstream that offers `tool`, if one does and is alive.
  Result<Upstream*> Route(std::string_view tool) const;
  // What a receipt calls that upstream. Nothing if there is only one.
  std::optional<std::string> OwnerName(std::string_view tool) const;
  bool AllAlive() const;

 private:
  struct Owner {
    std::string name;
    std::unique_ptr<Upstream> upstream;
  };
  struct Tool {
    size_t owner;
    json::Value definition;
  };

  std::vector<Owner> owners_;
  std::vector<std::string> names_;
  std::map<std::string, Tool, std::less<>> tools_;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_TOOL_CATALOG_H_
