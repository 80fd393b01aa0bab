#include "core/dsse/payload.h"

#include <algorithm>

#include "core/json/parse.h"
#include "core/json/write.h"

namespace custody {

Result<json::Value> ParsePayload(
    std::string_view payload, std::initializer_list<std::string_view> known) {
  ASSIGN_OR_RETURN(json::Value object, json::Parse(payload));
  if (object["version"].text() != kPayloadVersion) {
    return Fail("version must be \"{}\"", kPayloadVersion);
  }
  for (const json::Member& member : object.members()) {
    if (member.key != "version" && !std::ranges::contains(known, member.key)) {
      return Fail("unknown member {}", json::Quote(member.key));
    }
  }
  return object;
}

Result<std::string> ReadName(const json::Value& object, std::string_view key) {
  const std::string_view name = object[key].text();
  if (name.empty()) return Fail("{} must be a non-empty string", key);
  return std::string(name);
}

Result<Instant> ReadInstant(const json::Value& object, std::string_view key) {
  const auto instant = ParseInstant(object[key].text());
  if (!instant) {
    return Fail("{} must be a time such as 2027-01-31T09:00:00Z", key);
  }
  return *instant;
}

}  // namespace custody
