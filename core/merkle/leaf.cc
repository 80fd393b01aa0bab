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

}  // namespace custody
