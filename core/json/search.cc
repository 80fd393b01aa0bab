#include "core/json/search.h"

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

}  // namespace custody::json
