#include <string>
#include <utility>

#include "platform/flags/command.h"
#include "services/approvals/operations/local_operations.h"
#include "services/approvals/operations/service.h"
#include "services/approvals/service.h"

namespace custody {
namespace {

struct Options {
  std::string config_file;
  ListenFlags listen{.default_port = 8792};
};

Result<int> Serve(const Options& options) {
  RETURN_IF_ERROR(options.listen.Check());
  ProcessRuntime process;
  const Runtime runtime = process.get();
  ASSIGN_OR_RETURN(const auto file,
                   ConfigFile::Load(runtime.files, options.config_file));
  ApprovalsConfig config = ApprovalsConfig::Read(file->root());
  std::optional<OperationStoreConfig> store;
  if (file->root().Has("operations")) {
    store = OperationStoreConfig::Read(file->root().Section("operations"));
  }
  RETURN_IF_ERROR(file->Finish());
  ASSIGN_OR_RETURN(const auto approvals,
                   LocalApprovals::Open(runtime, std::move(config)));
  std::unique_ptr<Operations> operations;
  if (store) {
    ASSIGN_OR_RETURN(operations,
                     OpenLocalOperations(runtime, *std::move(store)));
  }
  RpcServer server(runtime);
  if (operations != nullptr) AddOperationsService(server, *operations);
  RETURN_IF_ERROR(ServeApprovals(server, options.listen, *approvals));
  server.ServeUntilStopped([&] {
    return approvals->healthy() &&
           (operations == nullptr || operations->healthy());
  });
  return 0;
}

}  // namespace
}  // namespace custody

int main(int argc, char** argv) {
  custody::Options options;
  return custody::RunProgram(
      "custody-approvals",
      "Checks approvals and spends each at most once, over gRPC.", argc, argv,
      [&](custody::Command& command) {
        command
            .Add("--config", "FILE", options.config_file,
                 "Approver keys, rules and usedDir: the same JSON object as "
                 "\"approvals\" in gateway.json")
            .Required();
        options.listen.AddTo(command);
        command.SetFooter(
            "Example:\n  custody-approvals --config approvals.json");
        command.SetAction([&] { return custody::Serve(options); });
      });
}
