// Whether a gateway's config agrees with the services that it uses. Each
// returns the id of that service's store.

#ifndef SERVICES_GATEWAY_AGREEMENT_H_
#define SERVICES_GATEWAY_AGREEMENT_H_

#include <string>
#include <vector>

#include "services/gateway/parts.h"

namespace custody {

// Adds to `warnings` what is doubtful but need not stop start-up.
Result<std::string> CheckApprovalSettings(const GatewayParts& parts,
                                          const ApprovalSettings& settings,
                                          std::vector<std::string>& warnings);

Result<std::string> CheckBudgetSettings(const GatewayParts& parts,
                                        const BudgetSettings& settings);

inline constexpr std::string_view kDropsSpentLeaves =
    "the log cannot append a spent leaf together with its receipt, so `verify "
    "--require-single-use` will fail for this gateway's approved calls";

}  // namespace custody

#endif  // SERVICES_GATEWAY_AGREEMENT_H_
