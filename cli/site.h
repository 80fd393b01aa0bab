#ifndef CLI_SITE_H_
#define CLI_SITE_H_

#include <string>
#include <vector>

#include "core/approval/rule.h"
#include "core/base/result.h"
#include "core/crypto/public_key.h"
#include "core/grant/grant.h"
#include "platform/process/child_process.h"

namespace custody::cli {

// The working directory that `init` makes for one gateway.
struct Site {
  std::string directory;  // Absolute.
  CommandLine server;
  Grant grant;
  std::vector<std::string> protected_tools;
  ApproverKeys approvers;
  int min_approvers = 1;

  std::string ConfigPath() const;
  std::string TrustPath() const;

  // Fails if Write would meet a file of its own names.
  Status CheckVacant() const;

  // The only private key that it writes is the gateway's new one.
  Status Write(const Signer& principal) const;
};

}  // namespace custody::cli

#endif  // CLI_SITE_H_
