#include "core/capture/path.h"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <utility>

#include "core/base/format.h"
#include "core/json/write.h"

namespace custody {

bool IsAtOrUnder(const Path& path, const Path& prefix) {
  return std::ranges::mismatch(path, prefix).in2 == prefix.end();
}

std::string DisplayPath(const Path& path) {
  const auto display = [](const std::string& segment) {
    const bool plain =
        !segment.empty() && std::ranges::all_of(segment, [](unsigned char c) {
          return std::isalnum(c) != 0 || c == '_' || c == '$' || c == '-';
        });
    return plain ? segment : json::Quote(segment);
  };
  return Join(path | std::views::transform(display), ".");
}

const json::Value* FindAt(const json::Value& root, const Path& path) {
  const json::Value* value = &root;
  for (const std::string& key : path) {
    value = value->members().Find(key);
    if (value == nullptr) break;
  }
  return value;
}

json::Value* FindAt(json::Value& root, const Path& path) {
  return const_cast<json::Value*>(FindAt(std::as_const(root), path));
}

}  // namespace custody
