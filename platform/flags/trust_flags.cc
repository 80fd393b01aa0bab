#include "platform/flags/trust_flags.h"

#include "platform/config/secret.h"
#include "platform/files/evidence_files.h"

namespace custody {
namespace {

Result<std::optional<std::string>> SecretOf(
    std::string_view flag, const std::optional<std::string>& variable) {
  if (!variable) return std::nullopt;
  const Result<std::string> secret = ReadSecret(*variable);
  if (!secret) return Fail("{} {}", flag, secret.error().message);
  return *secret;
}

Status AddToolKey(std::string_view entry, Trust& trust) {
  const size_t equals = entry.find('=');
  if (equals == 0 || equals == std::string_view::npos) {
    return Fail("--tool-key takes TOOL=PUB, such as stripe.refund=stripe.pub");
  }
  ASSIGN_OR_RETURN(
      const PublicKey key,
      LoadPublicKey(RealFileSystem(), std::string(entry.substr(equals + 1))));
  trust.tool_keys[std::string(entry.substr(0, equals))].Add(key);
  return {};
}

}  // namespace

void TrustFlags::AddIssuersTo(Command& command) {
  command.Add("--trust", "FILE", trust_file,
              "A JSON file that holds these keys and options");
  command.Add("--issuer-key,--gateway-key", "PUB", issuer_keys,
              "A key trusted to issue receipts");
  command.Add("--sdk-key", "PUB", sdk_keys,
              "A key trusted only for an agent's own account of its calls");
}

void TrustFlags::AddLogTo(Command& command, Network network) {
  command.Add("--log-key", "PUB", log_keys,
              "The key of a log that signs its own tree heads");
  if (network == Network::kAllowed) {
    command.Add("--log-url", "URL", log_url, "A log to fetch such keys from");
    command.Add("--log-keyid", "KEYID", log_keyids,
                "Take only this one of the keys that it lists");
  }
  command.Add("--log-id", "ID", log_id,
              "The log that every tree head must name; with a log's key, no "
              "other key may sign one");
  command.Add("--log", "FILE", log_file, "A copy of the log");
}

void TrustFlags::AddCaptureKeyTo(Command& command) {
  command.Add("--capture-key-env", "NAME", capture_key_variable,
              "The variable that holds the key of encrypted values");
}

void TrustFlags::AddTo(Command& command, Network network) {
  AddIssuersTo(command);
  command.Add("--principal-key", "PUB", principal_keys,
              "A key trusted to sign grants");
  command.Add("--approval-key", "PUB", approval_keys,
              "A key trusted to approve calls; no other key stands in for one");
  AddLogTo(command, network);
  command.Add("--upstream-key", "PUB", upstream_keys,
              "The key of an upstream that signs its results");
  command.Add("--tool-key", "TOOL=PUB", tool_keys,
              "A key that must have signed the results of TOOL, for which no "
              "--upstream-key then counts");
  command.Add("--stripe-secret-env", "NAME", stripe_secret_variable,
              "The variable that holds the secret of Stripe's webhooks");
  command.Add("--github-secret-env", "NAME", github_secret_variable,
              "The variable that holds the secret of GitHub's deliveries");
  AddCaptureKeyTo(command);
  command.AddSwitch("--require-strict", bar.strict,
                    "Demand a receipt from a gateway in strict mode");
  command.AddSwitch("--require-proven", bar.proven,
                    "Give no credit for a check on values that stay withheld");
  command.AddSwitch("--require-single-use", bar.single_use,
                    "Demand that the --log copy shows each approval spent "
                    "once, by its receipt");
  command.AddSwitch("--require-upstream", bar.upstream_signature,
                    "Demand the upstream's signature on every result");
  command.AddSwitch(
      "--require-whole-binding", bar.whole_binding,
      "Demand that a provider's delivery binds a whole value of the result");
  command.Add("--require-approvers", "TOOL=N", required_approvers,
              "Demand N trusted signatures on each forwarded call of TOOL, or "
              "of * for the rest");
  command.Add("--max-approval-lifetime", "SECONDS", max_approval_seconds,
              "Refuse an approval that was valid for longer");
}

Status TrustFlags::Complete() {
  RETURN_IF_ERROR(ReadTrustFile());
  if (bar.single_use && !log_file) {
    return Fail("--require-single-use needs a copy of the log; give --log");
  }
  if (!issuer_keys.empty() || !sdk_keys.empty()) return {};
  return Fail("--issuer-key is required, or a --trust file with issuerKeys");
}

void TrustFlags::ForgetSecrets() {
  stripe_secret_variable.reset();
  github_secret_variable.reset();
  capture_key_variable.reset();
}

Result<Trust> TrustFlags::Load() const {
  FileSystem& files = RealFileSystem();
  Trust trust{.log_id = log_id, .bar = bar};
  ASSIGN_OR_RETURN(trust.issuers,
                   LoadPublicKeys<IssuerKeys>(files, issuer_keys));
  ASSIGN_OR_RETURN(const auto sdks,
                   LoadPublicKeys<IssuerKeys>(files, sdk_keys));
  for (const PublicKey& key : sdks.keys()) trust.AddSdkKey(key);
  for (const std::string& entry : tool_keys) {
    RETURN_IF_ERROR(AddToolKey(entry, trust));
  }
  if (log_file) trust.log_copy = LoadLogCopy(files, *log_file);
  ASSIGN_OR_RETURN(trust.principals,
                   LoadPublicKeys<PrincipalKeys>(files, principal_keys));
  ASSIGN_OR_RETURN(trust.approvers,
                   LoadPublicKeys<ApproverKeys>(files, approval_keys));
  ASSIGN_OR_RETURN(trust.logs, LoadPublicKeys<LogKeys>(files, log_keys));
  ASSIGN_OR_RETURN(trust.upstreams,
                   LoadPublicKeys<UpstreamKeys>(files, upstream_keys));
  ASSIGN_OR_RETURN(trust.stripe_secret,
                   SecretOf("--stripe-secret-env", stripe_secret_variable));
  ASSIGN_OR_RETURN(trust.github_secret,
                   SecretOf("--github-secret-env", github_secret_variable));
  ASSIGN_OR_RETURN(const auto capture_key,
                   SecretOf("--capture-key-env", capture_key_variable));
  if (capture_key) {
    ASSIGN_OR_RETURN(
        trust.capture_key,
        InContext("--capture-key-env", CaptureKey::Parse(*capture_key)));
  }
  for (const std::string& demand : required_approvers) {
    if (!trust.bar.DemandApprovers(demand)) {
      return Fail("--require-approvers takes TOOL=N, such as stripe.refund=2");
    }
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
