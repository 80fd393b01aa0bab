#include "core/verify/report.h"

#include <algorithm>
#include <utility>

#include "core/text/plural.h"

namespace custody {

bool Report::ok() const {
  return !checks.empty() && std::ranges::all_of(checks, &Check::ok);
}

std::vector<std::string> Report::FailedNames() const {
  std::vector<std::string> names;
  for (const Check& check : checks) {
    if (!check.ok) names.push_back(check.name);
  }
  return names;
}

json::Value Report::ToJson() const {
  json::Array entries;
  for (const Check& check : checks) {
    json::Object entry = json::Object()
                             .Set("name", check.name)
                             .Set("ok", check.ok)
                             .Set("outcome", !check.ok         ? "failed"
                                             : check.committed ? "committed"
                                                               : "proven");
    if (!check.detail.empty()) entry.Set("detail", check.detail);
    entries.emplace_back(std::move(entry));
  }
  return json::Object()
      .Set("ok", ok())
      .Set("checks", std::move(entries))
      .Set("notes", notes)
      .Set("statement", statement);
}

void Report::AddCommitted(std::string_view name, size_t withheld_values) {
  Add(name, true,
      Format("committed, not recomputed: {} withheld",
             Counted(withheld_values, "value")));
  checks.back().committed = true;
}

bool Report::Add(std::string_view name, bool passed, std::string detail) {
  checks.emplace_back(std::string(name), passed, std::move(detail));
  return passed;
}

}  // namespace custody
