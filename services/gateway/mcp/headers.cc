#include "services/gateway/mcp/headers.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include "core/crypto/encoding.h"
#include "core/json/parse.h"
#include "core/json/write.h"

namespace custody::mcp {
namespace {

constexpr std::string_view kAnnotation = "x-mcp-header";
constexpr std::string_view kOpening = "=?base64?";
constexpr std::string_view kClosing = "?=";

bool LooksEncoded(std::string_view text) {
  return text.size() >= kOpening.size() + kClosing.size() &&
         text.starts_with(kOpening) && text.ends_with(kClosing);
}

std::string Encode(std::string_view text) {
  const bool plain =
      std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; }) &&
      !text.starts_with(' ') && !text.ends_with(' ') && !LooksEncoded(text);
  return plain ? std::string(text)
               : Format("{}{}{}", kOpening, ToBase64(text), kClosing);
}

std::optional<std::string> Decode(std::string_view text) {
  if (!LooksEncoded(text)) return std::string(text);
  text.remove_prefix(kOpening.size());
  text.remove_suffix(kClosing.size());
  return FromBase64(text);
}

std::string TextOf(const json::Value& value) {
  const auto integer = value.safe_integer();
  return integer ? std::to_string(*integer) : json::Display(value);
}

Status CheckHeader(const HttpHeaders& headers, std::string_view name,
                   const json::Value& value) {
  const auto header = headers.Find(name);
  if (!header) return Fail("the header {} is missing", name);
  auto text = Decode(*header);
  if (text && value.number() != nullptr) {
    text = TextOf(json::Parse(*text).value_or(nullptr));
  }
  if (text == TextOf(value)) return {};
  return Fail("the header {} does not match the body", name);
}

using Visit =
    std::function<Status(const std::string& header, const json::Value& schema,
                         const json::Value& value)>;

// Visits each annotated property, with its value in `args` or null.
Status ForEachMirrored(const json::Value& schema, const json::Value& args,
                       const Visit& visit) {
  for (const auto& [key, property] : schema["properties"].members()) {
    if (property.Has(kAnnotation)) {
      RETURN_IF_ERROR(
          visit(Format("Mcp-Param-{}", property[kAnnotation].text()), property,
                args[key]));
    }
    RETURN_IF_ERROR(ForEachMirrored(property, args[key], visit));
  }
  return {};
}

// Whether there is an annotation that ForEachMirrored would not visit.
bool HasStrayAnnotation(const json::Value& schema, bool reachable) {
  constexpr std::string_view kHoldData[] = {"const", "default", "enum",
                                            "examples"};
  for (const auto& [keyword, value] : schema.members()) {
    if (keyword == "properties") {
      for (const json::Member& property : value.members()) {
        if (HasStrayAnnotation(property.value, reachable)) return true;
      }
    } else if (keyword == kAnnotation) {
      if (!reachable) return true;
    } else if (!std::ranges::contains(kHoldData, keyword) &&
               HasStrayAnnotation(value, /*reachable=*/false)) {
      return true;
    }
  }
  return std::ranges::any_of(schema.items(), [](const json::Value& item) {
    return HasStrayAnnotation(item, /*reachable=*/false);
  });
}

}  // namespace

Status CheckHeaderAnnotations(const json::Value& definition) {
  if (const json::Value& root = definition["inputSchema"];
      root.Has(kAnnotation) || HasStrayAnnotation(root, /*reachable=*/true)) {
    return Fail("it has an {} that is not reached by `properties` alone",
                kAnnotation);
  }
  std::set<std::string> seen;
  return ForEachMirrored(
      definition["inputSchema"], nullptr,
      [&](const std::string& header, const json::Value& schema,
          const json::Value& /*value*/) -> Status {
        const std::string_view type = schema["type"].text();
        if (IsHeaderName(schema[kAnnotation].text()) &&
            seen.insert(AsciiLower(header)).second && type != "number" &&
            type != "object" && type != "array") {
          return {};
        }
        return Fail(
            "each {} must be a distinct header name, on a string, an integer "
            "or a boolean",
            kAnnotation);
      });
}

void AddCallHeaders(const json::Value& definition, const json::Value& args,
                    HttpHeaders& headers) {
  headers.Set(kNameHeader, Encode(definition["name"].text()));
  std::ignore = ForEachMirrored(
      definition["inputSchema"], args,
      [&](const std::string& header, const json::Value& /*schema*/,
          const json::Value& value) {
        if (!value.is_null() && IsHeaderName(header)) {
          headers.Set(header, Encode(TextOf(value)));
        }
        return Status();
      });
}

Status CheckNameHeader(const HttpHeaders& headers, std::string_view tool) {
  return CheckHeader(headers, kNameHeader, tool);
}

Status CheckArgumentHeaders(const HttpHeaders& headers,
                            const json::Value& definition,
                            const json::Value& args) {
  return ForEachMirrored(
      definition["inputSchema"], args,
      [&](const std::string& header, const json::Value& /*schema*/,
          const json::Value& value) -> Status {
        if (!IsHeaderName(header) ||
            (value.is_null() && !headers.Find(header))) {
          return {};
        }
        return CheckHeader(headers, header, value);
      });
}

}  // namespace custody::mcp
