#include "core/json/search.h"

#include <ranges>

namespace custody::json {

const Value* FindNested(const Value& root,
                        const std::function<bool(const Value&)>& matches) {
  if (matches(root)) return &root;
  for (const Value& item : root.items()) {
    if (const Value* found = FindNested(item, matches)) return found;
  }
  for (const Member& member : root.members()) {
    if (const Value* found = FindNested(member.value, matches)) return found;
  }
  return nullptr;
}

const Value& At(const Value& root, std::string_view dotted_path) {
  const Value* value = &root;
  for (const auto key : std::views::split(dotted_path, '.')) {
    value = &(*value)[std::string_view(key)];
  }
  return *value;
}

}  // namespace custody::json
