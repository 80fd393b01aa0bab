#include "core/capture/exposure.h"

#include <algorithm>
#include <set>

#include "core/capture/note.h"
#include "core/json/search.h"
#include "core/json/write.h"
#include "core/receipt/statement.h"

namespace custody {
namespace {

bool HoldsData(const json::Value& value) {
  return json::FindNested(value, [](const json::Value& part) {
           return !part.is_null() && part.array() == nullptr &&
                  part.object() == nullptr;
         }) != nullptr;
}

class Exposure {
 public:
  explicit Exposure(const json::Value& predicate)
      : predicate_(predicate),
        withheld_(ReadWithheldPaths(predicate).value_or(std::vector<Path>())) {}

  bool Args() const {
    return InClear({"request", "args"}) ||
           InClear({"request", "continuation", "inputResponses"});
  }

  bool Result() const {
    return InClear({"execution", "result"}) ||
           InClear({"execution", "error"}) ||
           InClear({"execution", "reason"}) ||
           InClear({"execution", "upstream", "rawBody"});
  }

  bool Facts() const {
    return std::ranges::any_of(
        predicate_["facts"].members(), [&](const json::Member& fact) {
          return InClear({"facts", fact.key, "value"}) || LookupMayLeak(fact);
        });
  }

 private:
  bool Withholds(const Path& prefix) const {
    // Every private rule withholds this, even beside a result all in clear.
    const Path meta = {"execution", "result", "_meta"};
    return std::ranges::any_of(withheld_, [&](const Path& path) {
      return IsAtOrUnder(path, prefix) && path != meta;
    });
  }

  bool InClear(const Path& path) const {
    const json::Value* value = FindAt(predicate_, path);
    return value != nullptr && HoldsData(*value) && !Withholds(path);
  }

  // A lookup's arguments are constants or copies of the call's. From outside, a
  // constant looks the same as a copy of one that is withheld.
  bool LookupMayLeak(const json::Member& fact) const {
    if (!InClear({"facts", fact.key, "args"}) ||
        !Withholds({"request", "args"})) {
      return false;
    }
    std::set<std::string> shown;
    for (const json::Member& argument :
         predicate_["request"]["args"].members()) {
      shown.insert(json::Canonical(argument.value));
    }
    const json::Value& args = fact.value["args"];
    return args.object() == nullptr ||
           std::ranges::any_of(
               args.members(), [&](const json::Member& argument) {
                 return HoldsData(argument.value) &&
                        !shown.contains(json::Canonical(argument.value));
               });
  }

  const json::Value& predicate_;
  const std::vector<Path> withheld_;
};

}  // namespace

std::vector<std::string> ClearSides(const json::Value& predicate) {
  const json::Value original =
      PeekStatement(predicate["reconciliation"]["original"]["envelope"]);
  const Exposure outer(predicate);
  const Exposure inner(original["predicate"]);
  std::vector<std::string> sides;
  if (outer.Args() || inner.Args()) sides.emplace_back("args");
  if (outer.Result() || inner.Result()) sides.emplace_back("result");
  if (outer.Facts() || inner.Facts()) sides.emplace_back("facts");
  return sides;
}

}  // namespace custody
