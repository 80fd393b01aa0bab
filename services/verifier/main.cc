#include <utility>

#include "platform/files/evidence_files.h"
#include "platform/flags/command.h"
#include "platform/flags/trust_flags.h"
#include "services/verifier/service.h"

namespace custody {
namespace {

struct Options {
  TrustFlags trust;
  ListenFlags listen{
      .default_port = 8794,
      .roles = {{"auditor", {"Verify", "VerifyStream", "Audit"}}}};
};

Result<int> Serve(Options& options) {
  RETURN_IF_ERROR(options.listen.Check());
  ProcessRuntime process;
  RETURN_IF_ERROR(options.trust.Complete());
  if (options.trust.log_url) {
    return Fail(
        "the trust file has logUrl, but this service makes no outbound "
        "connection; give the log's keys as logKeys");
  }
  ASSIGN_OR_RETURN(Trust trust, options.trust.Load());
  if (trust.log_copy && !*trust.log_copy) {
    return std::unexpected(trust.log_copy->error());
  }
  const Verifier verifier(std::move(trust));
  ASSIGN_OR_RETURN(auto witnesses,
                   LoadPublicKeys<WitnessKeys>(RealFileSystem(),
                                               options.trust.witness_keys));
  RpcServer server(process.get());
  RETURN_IF_ERROR(
      ServeVerifier(server, options.listen, verifier, std::move(witnesses)));
  server.ServeUntilStopped([] { return Health::kWell; });
  return 0;
}

}  // namespace
}  // namespace custody

int main(int argc, char** argv) {
  custody::Options options;
  return custody::RunProgram(
      "custody-verifier",
      "Checks receipts against trusted public keys, over gRPC.", argc, argv,
      [&](custody::Command& command) {
        options.trust.AddTo(command, custody::TrustFlags::Network::kNone);
        command.Add(
            "--witness-key", "PUB", options.trust.witness_keys,
            "For Audit: a witness that must have countersigned the later head");
        options.listen.AddTo(command);
        command.SetFooter(
            "Example:\n"
            "  custody-verifier --issuer-key gateway.pub \\\n"
            "    --principal-key principal.pub --approval-key approver.pub \\\n"
            "    --log-key log.pub");
        command.SetAction([&] { return custody::Serve(options); });
      });
}
