#include "core/verify/verifier.h"

#include "core/crypto/hash.h"
#include "core/dsse/envelope.h"
#include "core/json/parse.h"
#include "core/receipt/statement.h"
#include "core/verify/checks.h"

namespace custody {
namespace checks {

bool SignedStatement::HasType(std::string_view predicate_type) const {
  return payload_type == kStatementPayloadType &&
         statement["predicateType"].text() == predicate_type;
}

Result<SignedStatement> OpenStatement(const json::Value& envelope,
                                      const IssuerKeys& issuers) {
  ASSIGN_OR_RETURN(Envelope decoded, Envelope::FromJson(envelope));
  SignedStatement opened{.payload_type = decoded.payload_type};
  ASSIGN_OR_RETURN(opened.signer, FirstSigner(decoded, issuers));
  ASSIGN_OR_RETURN(opened.statement, json::Parse(decoded.payload));
  return opened;
}

namespace {

// A receipt with one of these parts makes claims that no check here examines.
Status CheckSupported(const json::Value& predicate) {
  for (const std::string_view part :
       {"capture", "operation", "reconciliation"}) {
    if (predicate.Has(part)) {
      return Fail("this version cannot check a receipt's \"{}\" part", part);
    }
  }
  return {};
}

void CheckIssuer(const Case& receipt) {
  const json::Value& issuer = receipt.predicate["issuer"];
  const std::string_view kind = issuer["kind"].text();
  receipt.report.Add("issuer kind is known", kind == "gateway" || kind == "sdk",
                     std::string(kind));
  receipt.report.Add("issuer keyid matches signer",
                     issuer["keyid"].text() == receipt.signer);
  receipt.report.Add("statement is labelled correctly",
                     CheckLabels(receipt.statement));
  if (kind == "gateway") {
    receipt.report.Add("gateway receipt carries a delegation",
                       receipt.predicate.Has("delegation"));
    receipt.report.Add("gateway receipt carries a policy decision",
                       !receipt.predicate["policy"].is_null());
  }
}

void CheckArguments(const Case& receipt) {
  const json::Value& request = receipt.predicate["request"];
  const std::string_view digest = request["argsDigest"].text();
  const json::Array& subject = receipt.statement["subject"].items();
  receipt.report.Add("request args digest",
                     !subject.empty() &&
                         subject[0]["digest"]["sha256"].text() == digest &&
                         Digest(request["args"]) == digest);
}

void CheckResult(const Case& receipt) {
  if (!Ran(receipt.parts.status)) return;
  const json::Value& execution = receipt.predicate["execution"];
  receipt.report.Add(
      "execution result digest",
      Digest(execution["result"]) == execution["resultDigest"].text());
}

void CheckPolicy(const Case& receipt) {
  const json::Value& policy = receipt.predicate["policy"];
  if (policy.is_null()) return;
  const std::string_view decision = policy["decision"].text();
  const bool observed = policy["enforced"].boolean() == false;
  const bool must_deny = decision == "deny" && !observed;
  receipt.report.Add(
      "policy decision consistent with execution",
      must_deny == (receipt.parts.status == ExecutionStatus::kDenied),
      Format("{}{}, {}", decision,
             observed ? " in observe mode, not enforced" : "",
             NameOf(receipt.parts.status)));
  const json::Value& errors = policy["errors"];
  receipt.report.Add("no policy errors on an allow",
                     decision == "deny" || (errors.items().empty() &&
                                            errors.object() == nullptr));
}

}  // namespace
}  // namespace checks

Result<Report> Verifier::Verify(const json::Value& bundle) const {
  if (bundle["envelope"].object() == nullptr) {
    return Fail("not a receipt bundle: it has no \"envelope\"");
  }
  Report report;
  auto opened = checks::OpenStatement(bundle["envelope"], trust_.issuers);
  if (!report.Add("receipt signature (issuer key)", opened,
                  opened ? Format("keyid {}", ShortId(opened->signer)) : "") ||
      !report.Add("receipt payload type", opened->HasType(kReceiptType))) {
    return report;
  }
  const json::Value& predicate = opened->statement["predicate"];
  if (const Status supported = checks::CheckSupported(predicate); !supported) {
    report.Add("receipt uses only supported parts", supported);
    return report;
  }
  const auto parts = checks::CheckStructure(predicate);
  if (!report.Add("structural parts in clear", parts)) return report;

  const checks::Case receipt{.trust = trust_,
                             .cache = cache_,
                             .bundle = bundle,
                             .statement = opened->statement,
                             .predicate = predicate,
                             .signer = opened->signer,
                             .parts = *parts,
                             .report = report};
  checks::CheckIssuer(receipt);
  checks::CheckGrant(receipt);
  checks::CheckArguments(receipt);
  checks::CheckApproval(receipt);
  checks::CheckResult(receipt);
  checks::CheckPolicy(receipt);
  checks::CheckAuthorization(receipt);
  checks::CheckLog(receipt);
  report.statement = std::move(opened->statement);
  return report;
}

}  // namespace custody
