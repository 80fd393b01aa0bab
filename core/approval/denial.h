#ifndef CORE_APPROVAL_DENIAL_H_
#define CORE_APPROVAL_DENIAL_H_

#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/dsse/envelope.h"

namespace custody {

// What an approver signs to turn a request down. Holding one proves nothing.
struct DenialStatement {
  std::string request_id;
  std::string reason;

  static Result<DenialStatement> FromEnvelope(const Envelope& envelope);
  Envelope SignWith(const Signer& signer) const;
};

}  // namespace custody

#endif  // CORE_APPROVAL_DENIAL_H_
