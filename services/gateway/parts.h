#ifndef SERVICES_GATEWAY_PARTS_H_
#define SERVICES_GATEWAY_PARTS_H_

#include <memory>
#include <string>

#include "core/crypto/private_key.h"
#include "core/crypto/public_key.h"
#include "platform/runtime/runtime.h"
#include "services/approvals/approvals.h"
#include "services/gateway/config.h"
#include "services/gateway/policy/policy_file.h"
#include "services/gateway/revocations.h"
#include "services/gateway/tool_catalog.h"
#include "services/translog/log.h"

namespace custody {

// Everything that a gateway is made of, as its config describes it.
struct GatewayParts {
  Runtime runtime;
  GatewayConfig config;
  PrivateKey key;
  PrincipalKeys principals;
  std::unique_ptr<Revocations> revocations;
  std::unique_ptr<PolicyFile> policy;
  std::unique_ptr<Log> log;
  std::string log_name;                  // Tells that log from any other.
  std::unique_ptr<Approvals> approvals;  // Null if the config has none.
  ToolCatalog catalog;
};

// Loads keys and policy, and opens or connects to the log and the approvals.
// The catalog is left empty.
Result<GatewayParts> LoadParts(Runtime runtime, GatewayConfig config);

// Starts the config's upstreams and fills the catalog. Blocks.
Status StartUpstreams(GatewayParts& parts);

}  // namespace custody

#endif  // SERVICES_GATEWAY_PARTS_H_
