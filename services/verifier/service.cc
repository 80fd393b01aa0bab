#include "services/verifier/service.h"

#include <memory>

#include "agent_custody/v1/verifier.grpc.pb.h"
#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/receipt/statement.h"
#include "core/text/utf8.h"
#include "platform/files/files.h"
#include "platform/rpc/ordered_stream.h"

namespace custody {
namespace {

namespace v1 = agent_custody::v1;

Status Judge(const Verifier& verifier, std::string_view bundle_text,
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
  ASSIGN_OR_RETURN(const Report report, verifier.Verify(bundle, disclosure ? &*disclosure : nullptr));
  for (const std::string& note : report.notes) response.add_notes(note);
  response.set_ok(report.ok());
  for (const Check& check : report.checks) {
    v1::VerifyCheck& out = *response.add_checks();
    out.set_name(ToUtf8(check.name));
    out.set_ok(check.ok);
    out.set_committed(check.committed);
    out.set_detail(ToUtf8(check.detail));
  }
  if (!report.statement.is_null()) {
    response.set_statement(json::Compact(report.statement));
  }
  return {};
}

Task<Status> Handle(const Verifier& verifier, const v1::VerifyRequest& request,
                    v1::VerifyResponse& response) {
  co_return Judge(verifier, request.bundle(), request.disclosure(), response);
}

Task<Status> HandleStreamed(const Verifier& verifier,
                            const v1::VerifyStreamRequest& request,
                            v1::VerifyStreamResponse& response) {
  if (const Status judged =
          Judge(verifier, request.bundle(), request.disclosure(),
                *response.mutable_verdict());
      !judged) {
    response.clear_verdict();
    response.set_error(ToUtf8(judged.error().message));
  }
  co_return Status();
}

class VerifierService final : public v1::VerifierService::CallbackService {
 public:
  VerifierService(RpcServer& server, const Verifier& verifier)
      : server_(server), verifier_(verifier) {}

  CUSTODY_RPC(Verify, server_, Handle(verifier_, request, response))

  grpc::ServerBidiReactor<v1::VerifyStreamRequest, v1::VerifyStreamResponse>*
  VerifyStream(grpc::CallbackServerContext* /*context*/) override {
    return new OrderedStream<v1::VerifyStreamRequest, v1::VerifyStreamResponse>(
        server_, "VerifyStream",
        std::bind_front(HandleStreamed, std::cref(verifier_)));
  }

 private:
  RpcServer& server_;
  const Verifier& verifier_;
};

}  // namespace

Status ServeVerifier(RpcServer& server, const ListenFlags& flags,
                     const Verifier& verifier) {
  server.Add(std::make_unique<VerifierService>(server, verifier));
  return server.Start("custody-verifier", flags, kMaxBundleBytes);
}

}  // namespace custody
