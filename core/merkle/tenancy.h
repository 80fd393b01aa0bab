// What a log's server and those who check it agree on about tenants.

#ifndef CORE_MERKLE_TENANCY_H_
#define CORE_MERKLE_TENANCY_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "core/base/instant.h"
#include "core/base/result.h"
#include "core/json/value.h"

namespace custody {

inline constexpr std::string_view kDefaultTenant = "default";
// The most that one answer holds.
inline constexpr size_t kMaxLeavesPerPage = 10'000;
inline constexpr size_t kMaxCheckpointsPerPage = 10'000;
inline constexpr size_t kMaxAuditEntriesPerPage = 1'000;
// Starts the 404 of a log in a file, which has no usage, audit trail or
// policies.
inline constexpr std::string_view kKeepsNo = "this log keeps no ";

// A name that is safe in a path and in a URL. `what` starts the error.
Status CheckTenantName(std::string_view what, std::string_view name);

// Empty for the default tenant, else "t/<name>/".
std::string PrefixOf(std::string_view tenant);

// A month is written YYYY-MM, so months sort as text.
Status CheckMonth(std::string_view month);
std::string MonthOf(Instant instant);

// The `hash` of an entry of the audit trail. It covers the other members, and
// so `previous`, the hash of the tenant's entry before it.
std::string AuditEntryHash(json::Value entry);

}  // namespace custody

#endif  // CORE_MERKLE_TENANCY_H_
