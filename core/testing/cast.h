#ifndef CORE_TESTING_CAST_H_
#define CORE_TESTING_CAST_H_

#include <initializer_list>
#include <string>
#include <vector>

#include "core/approval/statement.h"
#include "core/crypto/private_key.h"
#include "core/grant/grant.h"
#include "core/testing/testing.h"
#include "core/verify/trust.h"

namespace custody {

// The keys of everyone in a test, and what they sign when they are honest.
struct Cast {
  PrivateKey gateway = PrivateKey::Generate();
  PrivateKey principal = PrivateKey::Generate();
  PrivateKey first = PrivateKey::Generate();
  PrivateKey second = PrivateKey::Generate();
  PrivateKey log = PrivateKey::Generate();
  PrivateKey stranger = PrivateKey::Generate();

  // For agent "support" of "user_1", from an hour before kNoon to an hour
  // after.
  static Grant GrantOf(std::vector<std::string> scopes);
  // Of that agent's call, for five minutes from kNoon.
  static ApprovalStatement ApprovalOf(std::string_view tool,
                                      const json::Value& args,
                                      const FieldMap& fields = {});
  static json::Value SignedBy(const ApprovalStatement& statement,
                              std::initializer_list<const PrivateKey*> keys);

  json::Value SignedByBoth(const ApprovalStatement& statement) const {
    return SignedBy(statement, {&first, &second});
  }

  // Trusts each but the stranger, in their own role.
  Trust MakeTrust() const;
};

}  // namespace custody

#endif  // CORE_TESTING_CAST_H_
