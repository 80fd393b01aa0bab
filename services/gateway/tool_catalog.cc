#include "services/gateway/tool_catalog.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/json/write.h"

namespace custody {

Task<Status> ToolCatalog::Add(std::string name,
                              std::unique_ptr<Upstream> upstream) {
  const Owner& owner =
      owners_.emplace_back(std::move(name), std::move(upstream));
  CO_ASSIGN_OR_RETURN(
      std::vector<json::Value> definitions,
      InContext("cannot list its tools", co_await owner.upstream->ListTools()));
  for (json::Value& definition : definitions) {
    const std::string& tool = names_.emplace_back(definition["name"].text());
    const auto [entry, added] =
        tools_.try_emplace(tool, owners_.size() - 1, std::move(definition));
    if (!added) {
      co_return Fail("tool {} is already offered by {}", json::Quote(tool),
                     json::Quote(owners_[entry->second.owner].name));
    }
  }
  co_return Status();
}

json::Array ToolCatalog::DefinitionsFor(const Grant& grant) const {
  const std::set<std::string_view> scopes(grant.scopes.begin(),
                                          grant.scopes.end());
  json::Array definitions;
  for (const std::string& name : names_) {
    if (scopes.contains(name)) {
      definitions.push_back(tools_.at(name).definition);
    }
  }
  return definitions;
}

Result<Upstream*> ToolCatalog::Route(std::string_view tool) const {
  const auto found = tools_.find(tool);
  if (found == tools_.end()) {
    return Fail("no upstream offers tool \"{}\"", tool);
  }
  Upstream* upstream = owners_[found->second.owner].upstream.get();
  RETURN_IF_ERROR(upstream->CheckAlive());
  return upstream;
}

std::optional<std::string> ToolCatalog::OwnerName(std::string_view tool) const {
  const auto found = tools_.find(tool);
  if (owners_.size() < 2 || found == tools_.end()) return std::nullopt;
  return owners_[found->second.owner].name;
}

bool ToolCatalog::AllAlive() const {
  return std::ranges::all_of(owners_, [](const Owner& owner) {
    return owner.upstream->CheckAlive().has_value();
  });
}

}  // namespace custody
