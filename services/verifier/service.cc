#include "services/verifier/service.h"

#include <prometheus/counter.h>

#include <utility>

#include "agent_custody/v1/verifier.pb.h"
#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/receipt/statement.h"
#include "core/text/utf8.h"
#include "core/verify/audit.h"
#include "platform/files/files.h"

namespace custody {
namespace {

namespace v1 = agent_custody::v1;

void WriteChecks(const Report& report, auto& response) {
  response.set_ok(report.ok());
  for (const Check& check : report.checks) {
    v1::VerifyCheck& out = *response.add_checks();
    out.set_name(ToUtf8(check.name));
    out.set_ok(check.ok);
    out.set_committed(check.committed);
    out.set_detail(ToUtf8(check.detail));
  }
}

// The verifier, with the count of what it finds.
struct Judging {
  const Verifier& verifier;
  Witnessing witnessing;
  prometheus::Counter& valid;
  prometheus::Counter& invalid;
};

prometheus::Counter& VerdictCounter(RpcServer& server,
                                    const std::string& verdict) {
  return server.metrics().Counter("custody_verifier_verdicts_total",
                                  "Receipts judged.", {{"verdict", verdict}});
}

Status Judge(const Judging& judging, std::string_view bundle_text,
             std::string_view disclosure_text, v1::VerifyResponse& response) {
  ASSIGN_OR_RETURN(const std::string_view text, AsUtf8Text(bundle_text));
  ASSIGN_OR_RETURN(const json::Value bundle, json::Parse(text));
  std::optional<json::Value> disclosure;
  if (!disclosure_text.empty()) {
    ASSIGN_OR_RETURN(
        disclosure,
        InContext("disclosure",
                  json::Parse(WithoutByteOrderMark(disclosure_text))));
  }
  ASSIGN_OR_RETURN(
      const Report report,
      judging.verifier.Verify(bundle, disclosure ? &*disclosure : nullptr));
  (report.ok() ? judging.valid : judging.invalid).Increment();
  for (const std::string& note : report.notes) response.add_notes(note);
  WriteChecks(report, response);
  if (!report.statement.is_null()) {
    response.set_statement(json::Compact(report.statement));
  }
  return {};
}

Task<Status> Handle(const Judging& judging, const v1::VerifyRequest& request,
                    v1::VerifyResponse& response) {
  co_return Judge(judging, request.bundle(), request.disclosure(), response);
}

Task<Status> Handle(const Judging& judging,
                    const v1::VerifyStreamRequest& request,
                    v1::VerifyStreamResponse& response) {
  if (const Status judged =
          Judge(judging, request.bundle(), request.disclosure(),
                *response.mutable_verdict());
      !judged) {
    response.clear_verdict();
    response.set_error(ToUtf8(judged.error().message));
  }
  co_return Status();
}

Task<Status> Handle(const Judging& judging, const v1::AuditRequest& request,
                    v1::AuditResponse& response) {
  CO_ASSIGN_OR_RETURN(
      const Envelope older,
      InContext("older",
                json::Parse(request.older()).and_then(Envelope::FromJson)));
  CO_ASSIGN_OR_RETURN(
      const Envelope newer,
      InContext("newer",
                json::Parse(request.newer()).and_then(Envelope::FromJson)));
  std::vector<Hash> proof;
  for (const std::string& bytes : request.proof()) {
    const auto hash = Hash::FromBytes(bytes);
    if (!hash) co_return Fail("a proof hash must hold 32 bytes");
    proof.push_back(*hash);
  }
  CO_ASSIGN_OR_RETURN(const Audit audit,
                      AuditHeads(older, newer, proof, judging.verifier.trust(),
                                 judging.witnessing));
  WriteChecks(audit.report, response);
  co_return Status();
}

}  // namespace

Status ServeVerifier(RpcServer& server, const ListenFlags& flags,
                     const Verifier& verifier, WitnessKeys witnesses) {
  const auto handle = [judging = Judging{verifier,
                                         {.keys = std::move(witnesses)},
                                         VerdictCounter(server, "valid"),
                                         VerdictCounter(server, "invalid")}](
                          const RpcContext& /*context*/, const auto& request,
                          auto& response) {
    return Handle(judging, request, response);
  };
  server.Add<v1::VerifyRequest, v1::VerifyResponse>(handle);
  server.Add<v1::VerifyStreamRequest, v1::VerifyStreamResponse>(handle);
  server.Add<v1::AuditRequest, v1::AuditResponse>(handle);
  return server.Start("custody-verifier", flags, kMaxBundleBytes);
}

}  // namespace custody
