#ifndef PLATFORM_RPC_ACCESS_H_
#define PLATFORM_RPC_ACCESS_H_

#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"

namespace custody {

// What a service lets some of its callers do.
struct Role {
  std::string_view name;
  std::vector<std::string_view> methods;
};

// Who is calling, as the connection proves it.
struct Peer {
  std::span<const std::string> certificate_names;
  std::optional<uid_t> user;  // Without TLS.
};

// Who may call each method. One that no role lists is for nobody but the
// service's own user.
class AccessList {
 public:
  // Each grant is ROLE=NAME. With `mutual_tls` there must be one.
  static Result<AccessList> Of(const std::vector<Role>& roles,
                               const std::vector<std::string>& grants,
                               bool mutual_tls);

  Status Check(std::string_view method, const Peer& peer) const;

 private:
  struct Allowed {
    std::vector<std::string_view> roles;
    std::set<std::string> names;
    std::set<uid_t> users;
  };

  std::map<std::string_view, Allowed> methods_;
};

}  // namespace custody

#endif  // PLATFORM_RPC_ACCESS_H_
