// What a log keeps about a tenant besides the tree.

#ifndef CLIENT_MONITOR_TENANT_RECORDS_H_
#define CLIENT_MONITOR_TENANT_RECORDS_H_

#include <string>
#include <vector>

#include "client/monitor/log_reader.h"

namespace custody {

// All of it, newest first. Fails if the log gives only a part.
Result<json::Array> FetchAuditTrail(const LogReader& log,
                                    const std::string& token);

// Checks the chain of hashes, if the trail has one, and that it still holds the
// entries of an `earlier` copy.
std::vector<std::string> AuditTrailProblems(const json::Array& trail,
                                            const json::Array& earlier);

std::vector<std::string> PolicyProblems(const json::Array& policies);

}  // namespace custody

#endif  // CLIENT_MONITOR_TENANT_RECORDS_H_
