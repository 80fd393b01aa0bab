#include "core/verify/binding.h"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <string>
#include <utility>

#include "core/base/digits.h"
#include "core/json/parse.h"
#include "core/json/search.h"
#include "core/json/write.h"

namespace custody::checks {
namespace {

const json::Value& Follow(const json::Value& root, std::string_view path) {
  const json::Value* value = &root;
  for (const auto piece : std::views::split(path, '.')) {
    const std::string_view key(piece);
    const auto index = ParseDigits<size_t>(key);
    value = index && *index < value->items().size() ? &value->items()[*index]
                                                    : &(*value)[key];
  }
  return *value;
}

bool Mentions(const json::Value& result, const json::Value& bound) {
  std::string text = json::Compact(bound);
  if (bound.string() != nullptr) text = text.substr(1, text.size() - 2);
  json::Object shown;
  for (const std::string_view member :
       {"content", "isError", "structuredContent"}) {
    if (result.Has(member)) shown.Set(member, result[member]);
  }
  // Unlike std::string::find, this takes linear time on any input.
  const std::string whole = json::Compact(std::move(shown));
  return !bound.is_null() && !text.empty() &&
         memmem(whole.data(), whole.size(), text.data(), text.size()) !=
             nullptr;
}

bool HoldsWhole(const json::Value& result, const json::Value& bound) {
  if (bound.text().empty() && bound.number() == nullptr) return false;
  const auto holds = [&](const json::Value& root) {
    return json::FindNested(root, [&](const json::Value& value) {
             return (value.string() != nullptr || value.number() != nullptr) &&
                    json::Same(value, bound);
           }) != nullptr;
  };
  return holds(result["structuredContent"]) ||
         std::ranges::any_of(
             result["content"].items(), [&](const json::Value& item) {
               return holds(item["text"]) ||
                      holds(json::Parse(item["text"].text()).value_or(nullptr));
             });
}

}  // namespace

Status CheckDeliveryBinding(const json::Value& delivery,
                            const json::Value& result, bool whole) {
  ASSIGN_OR_RETURN(const json::Value body,
                   json::Parse(delivery["rawBody"].text()));
  const json::Value& bound = Follow(body, delivery["bind"].text());
  if (whole ? HoldsWhole(result, bound) : Mentions(result, bound)) return {};
  return Fail("the value that the delivery binds is not {}in the result",
              whole ? "a whole string or number " : "");
}

}  // namespace custody::checks
