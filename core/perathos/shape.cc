#include "core/perathos/shape.h"

#include <algorithm>
#include <cctype>

#include "core/crypto/hash.h"

namespace custody::perathos {
namespace {

bool IsText(const json::Value& value) { return value.string() != nullptr; }

bool IsTextOrNull(const json::Value& value) {
  return value.is_null() || IsText(value);
}

bool IsHash(const json::Value& value) {
  return Hash::FromHex(value.text()).has_value();
}

bool IsSessionId(const json::Value& value) {
  const std::string_view id = value.text();
  return !id.empty() && id.size() <= 128 &&
         std::ranges::all_of(id, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-';
         });
}

bool IsStatus(const json::Value& value) {
  return value.text() == "ok" || value.text() == "error";
}

bool IsGuardOrNull(const json::Value& guard) {
  const std::string_view decision = guard["decision"].text();
  return guard.is_null() ||
         ((decision == "allow" || decision == "deny") &&
          IsTextOrNull(guard["rule"]) &&
          (guard["precondition"].is_null() || IsHash(guard["precondition"])));
}

struct Field {
  std::string_view kind;  // Empty for every kind.
  std::string_view name;
  bool (*fits)(const json::Value&);
};

constexpr Field kFields[] = {
    {"", "session_id", IsSessionId},
    {"", "agent", IsText},
    {"pre", "tool", IsText},
    {"pre", "tool_use_id", IsTextOrNull},
    {"pre", "args_hash", IsHash},
    {"pre", "guard", IsGuardOrNull},
    {"post", "tool", IsText},
    {"post", "tool_use_id", IsTextOrNull},
    {"post", "args_hash", IsHash},
    {"post", "result_hash", IsHash},
    {"post", "status", IsStatus},
    {"checkpoint", "event", IsText},
    {"checkpoint", "model", IsTextOrNull},
};

}  // namespace

std::optional<std::string_view> MisshapenField(const json::Value& receipt) {
  for (const auto& [kind, name, fits] : kFields) {
    if ((kind.empty() || kind == receipt["kind"].text()) &&
        !fits(receipt[name])) {
      return name;
    }
  }
  return std::nullopt;
}

}  // namespace custody::perathos
