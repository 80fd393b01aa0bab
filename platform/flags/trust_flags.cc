#include "platform/flags/trust_flags.h"

#include "platform/files/evidence_files.h"

namespace custody {

void TrustFlags::AddTo(Command& command) {
  command
      .Add("--issuer-key,--gateway-key", "PUB", issuer_keys,
           "A key trusted to issue receipts")
      .Required();
  command.Add("--principal-key", "PUB", principal_keys,
              "A key trusted to sign grants");
  command.Add("--approval-key", "PUB", approval_keys,
              "A key trusted to approve calls; no other key stands in for one");
  command.Add("--log-key", "PUB", log_keys,
              "The key of a log that signs its own tree heads");
  command.Add("--log-id", "ID", log_id,
              "The log that every tree head must name; with --log-key, no "
              "other key may sign one");
}

Result<Trust> TrustFlags::Load() const {
  FileSystem& files = RealFileSystem();
  Trust trust{.log_id = log_id};
  ASSIGN_OR_RETURN(trust.issuers,
                   LoadPublicKeys<IssuerKeys>(files, issuer_keys));
  ASSIGN_OR_RETURN(trust.principals,
                   LoadPublicKeys<PrincipalKeys>(files, principal_keys));
  ASSIGN_OR_RETURN(trust.approvers,
                   LoadPublicKeys<ApproverKeys>(files, approval_keys));
  ASSIGN_OR_RETURN(trust.logs, LoadPublicKeys<LogKeys>(files, log_keys));
  return trust;
}

}  // namespace custody
