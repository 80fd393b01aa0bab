#include "core/merkle/leaf.h"

#include <utility>

#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/merkle/proof.h"
#include "core/text/utf8.h"

namespace custody {

Leaf Leaf::Of(std::string content) {
  const Hash hash = LeafHash(content);
  return {.hash = hash, .content = std::move(content)};
}

Result<Leaf> Leaf::FromLine(std::string_view line) {
  ASSIGN_OR_RETURN(const json::Value value,
                   json::Parse(WithoutByteOrderMark(line)));
  if (value.string() != nullptr) return Of(*value.string());
  const auto hash =
      Hash::FromHex(value[value.Has("hash") ? "hash" : "pruned"].text());
  if (!hash) return Fail(R"(expected a JSON string or {{"hash":"<64 hex>"}})");
  return Leaf{.hash = *hash};
}

std::string Leaf::ToLine() const {
  return content ? json::Quote(*content)
                 : json::Compact(json::Object().Set("hash", hash.Hex()));
}

bool IsBlankLine(std::string_view line) {
  return WithoutByteOrderMark(line).find_first_not_of(" \t\r") ==
         std::string_view::npos;
}

Status LeafReader::Take(std::string_view line) {
  ++line_number_;
  if (IsBlankLine(line)) return {};
  auto leaf = Leaf::FromLine(line);
  if (!leaf) {
    return Fail("{}{}: {}", place_, line_number_, leaf.error().message);
  }
  group_.push_back(*std::move(leaf));
  if (line.ends_with(kGroupContinues)) return {};
  for (Leaf& member : std::exchange(group_, {})) {
    RETURN_IF_ERROR(visit_(std::move(member)));
  }
  return {};
}

Status LeafReader::TakeTail(std::string_view tail) {
  // Anything but the start of a line is no append that was cut short.
  const bool may_be_torn = (tail.starts_with('"') || tail.starts_with('{') ||
                            tail.starts_with('\0')) &&
                           !tail.contains('\r');
  Status taken = Take(tail);
  if (may_be_torn) return {};
  return taken;
}

}  // namespace custody
