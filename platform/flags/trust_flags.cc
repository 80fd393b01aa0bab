#include "platform/flags/trust_flags.h"

#include <algorithm>
#include <cstdlib>

#include "core/base/digits.h"
#include "platform/files/evidence_files.h"

namespace custody {
namespace {

Result<std::optional<std::string>> ReadSecret(
    const std::optional<std::string>& variable) {
  if (!variable) return std::nullopt;
  const char* secret = std::getenv(variable->c_str());
  if (secret != nullptr && *secret != '\0') return secret;
  // The name is not repeated, in case the secret itself was given by mistake.
  return Fail(
      "a flag that ends in -env takes the name of an environment variable, "
      "which must be set and not empty");
}

Status AddDemand(std::string_view demand, Bar& bar) {
  const size_t equals = demand.rfind('=');
  const auto count = ParseDigits<uint8_t>(demand.substr(equals + 1));
  if (equals == 0 || equals == std::string_view::npos || !count) {
    return Fail("--require-approvers takes TOOL=N, such as stripe.refund=2");
  }
  int& required = bar.approvers[std::string(demand.substr(0, equals))];
  required = std::max<int>(required, *count);
  return {};
}

}  // namespace

Flag TrustFlags::AddHeadKeysTo(Command& command) {
  const Flag issuer =
      command.Add("--issuer-key,--gateway-key", "PUB", issuer_keys,
                  "A key trusted to issue receipts");
  command.Add("--log-key", "PUB", log_keys,
              "The key of a log that signs its own tree heads");
  command.Add("--log-id", "ID", log_id,
              "The log that every tree head must name; with --log-key, no "
              "other key may sign one");
  return issuer;
}

void TrustFlags::AddTo(Command& command) {
  AddHeadKeysTo(command).Required();
  command.Add("--principal-key", "PUB", principal_keys,
              "A key trusted to sign grants");
  command.Add("--approval-key", "PUB", approval_keys,
              "A key trusted to approve calls; no other key stands in for one");
  command.Add("--upstream-key", "PUB", upstream_keys,
              "The key of an upstream that signs its results");
  command.Add("--stripe-secret-env", "NAME", stripe_secret_variable,
              "The variable that holds the secret of Stripe's webhooks");
  command.Add("--github-secret-env", "NAME", github_secret_variable,
              "The variable that holds the secret of GitHub's deliveries");
  command.Add("--capture-key-env", "NAME", capture_key_variable,
              "The variable that holds the key of encrypted values");
  command.AddSwitch("--require-strict", bar.strict,
                    "Demand a receipt from a gateway in strict mode");
  command.AddSwitch("--require-proven", bar.proven,
                    "Give no credit for a check on values that stay withheld");
  command.AddSwitch("--require-upstream", bar.upstream_signature,
                    "Demand the upstream's signature on every result");
  command.Add("--require-approvers", "TOOL=N", required_approvers,
              "Demand N trusted signatures on each forwarded call of TOOL, or "
              "of * for the rest");
  command.Add("--max-approval-lifetime", "SECONDS", max_approval_seconds,
              "Refuse an approval that was valid for longer");
}

Result<Trust> TrustFlags::Load() const {
  FileSystem& files = RealFileSystem();
  Trust trust{.log_id = log_id, .bar = bar};
  ASSIGN_OR_RETURN(trust.issuers,
                   LoadPublicKeys<IssuerKeys>(files, issuer_keys));
  ASSIGN_OR_RETURN(trust.principals,
                   LoadPublicKeys<PrincipalKeys>(files, principal_keys));
  ASSIGN_OR_RETURN(trust.approvers,
                   LoadPublicKeys<ApproverKeys>(files, approval_keys));
  ASSIGN_OR_RETURN(trust.logs, LoadPublicKeys<LogKeys>(files, log_keys));
  ASSIGN_OR_RETURN(trust.upstreams,
                   LoadPublicKeys<UpstreamKeys>(files, upstream_keys));
  ASSIGN_OR_RETURN(trust.stripe_secret, ReadSecret(stripe_secret_variable));
  ASSIGN_OR_RETURN(trust.github_secret, ReadSecret(github_secret_variable));
  ASSIGN_OR_RETURN(const auto capture_key, ReadSecret(capture_key_variable));
  if (capture_key) {
    ASSIGN_OR_RETURN(
        trust.capture_key,
        InContext("--capture-key-env", CaptureKey::Parse(*capture_key)));
  }
  for (const std::string& demand : required_approvers) {
    RETURN_IF_ERROR(AddDemand(demand, trust.bar));
  }
  if (max_approval_seconds) {
    const bool in_range =
        *max_approval_seconds > 0 && *max_approval_seconds < 1e12;
    if (!in_range) {
      return Fail(
          "--max-approval-lifetime takes a number of seconds above zero");
    }
    trust.bar.max_approval_lifetime = std::chrono::round<Duration>(
        std::chrono::duration<double>(*max_approval_seconds));
  }
  return trust;
}

}  // namespace custody
