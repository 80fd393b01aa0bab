#include "core/merkle/tenancy.h"

#include <algorithm>
#include <cctype>

#include "core/base/instant.h"
#include "core/crypto/hash.h"

namespace custody {

Status CheckTenantName(std::string_view what, std::string_view name) {
  constexpr size_t kMaxLength = 64;
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-';
  };
  if (!name.empty() && name.size() <= kMaxLength && name.front() != '.' &&
      std::ranges::all_of(name, is_allowed)) {
    return {};
  }
  return Fail(
      "{} must be 1 to {} letters, digits, '_', '.' or '-', and not start with "
      "a dot",
      what, kMaxLength);
}

std::string PrefixOf(std::string_view tenant) {
  return tenant == kDefaultTenant ? "" : Format("t/{}/", tenant);
}

Status CheckMonth(std::string_view month) {
  if (ParseInstant(Format("{}-01T00:00:00Z", month))) return {};
  return Fail("month must be YYYY-MM");
}

std::string MonthOf(Instant instant) {
  return FormatInstant(instant).substr(0, 7);
}

std::string AuditEntryHash(json::Value entry) {
  entry.Take("hash");
  return Digest(entry);
}

}  // namespace custody
