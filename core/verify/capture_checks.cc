#include <algorithm>
#include <set>

#include "core/json/search.h"
#include "core/verify/checks.h"

namespace custody::checks {
namespace {

Status Holds() { return {}; }

}  // namespace

void Case::CheckRegion(std::string_view name, const Path& prefix,
                       const std::function<Status()>& test) const {
  const Region region = restored.RegionAt(prefix);
  if (region.sound && region.missing > 0) {
    report.AddCommitted(name, region.missing);
  } else {
    report.Add(name, region.sound.and_then(test));
  }
}

void CheckDisclosure(const Case& receipt, const json::Value& disclosure) {
  if (disclosure.Has("receiptId")) {
    receipt.report.Add("disclosure names this receipt",
                       disclosure["receiptId"].text() ==
                           receipt.predicate["receiptId"].text());
  } else {
    receipt.report.notes.emplace_back("the disclosure names no receipt");
  }
  json::Value strays = disclosure;
  for (const Path& path : receipt.restored.paths()) {
    if (json::Value* used = FindAt(strays, path)) *used = nullptr;
  }
  const auto is_entry = [](const json::Value& value) {
    return value["$custody"].text() == "disclosed";
  };
  if (json::FindNested(strays, is_entry) != nullptr) {
    receipt.report.notes.emplace_back(
        "the disclosure has values at paths that are not withheld; nothing "
        "vouches for those");
  }
}

void CheckFacts(const Case& receipt) {
  std::set<std::string_view> private_facts;
  for (const Path& path : receipt.restored.paths()) {
    if (path.front() == "facts") private_facts.insert(path[1]);
  }
  for (const json::Member& fact : receipt.predicate["facts"].members()) {
    if (!private_facts.contains(fact.key)) continue;
    for (const char* part : {"value", "args"}) {
      const Path prefix = {"facts", fact.key, part};
      if (receipt.restored.RegionAt(prefix).withheld > 0) {
        receipt.CheckRegion(Format("fact {} {}", fact.key, part), prefix,
                            Holds);
      }
    }
  }
}

void CheckOtherWithheld(const Case& receipt) {
  std::vector<Path> checked = {{"request", "args"}};
  if (Ran(receipt.parts.status)) checked.push_back({"execution", "result"});
  if (receipt.UsedApproval()) checked.push_back({"approval", "envelope"});
  for (const Path& path : receipt.restored.paths()) {
    const bool in_fact = path.front() == "facts" &&
                         receipt.predicate["facts"].Has(path[1]) &&
                         (path[2] == "value" || path[2] == "args");
    const auto covers = [&](const Path& prefix) {
      return IsAtOrUnder(path, prefix);
    };
    if (!in_fact && std::ranges::none_of(checked, covers)) {
      receipt.CheckRegion("withheld " + DisplayPath(path), path, Holds);
    }
  }
}

}  // namespace custody::checks
