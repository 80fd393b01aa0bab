#include <optional>
#include <string>
#include <utility>

#include "platform/files/evidence_files.h"
#include "platform/flags/command.h"
#include "services/translog/log_command.h"
#include "services/translog/rocks_store.h"
#include "services/translog/service.h"

namespace custody {
namespace {

struct Options {
  std::string directory;
  std::string key_file;
  std::optional<std::string> log_id;
  ListenFlags listen{.default_port = 8793};
};

Result<int> Serve(const Options& options) {
  RETURN_IF_ERROR(options.listen.Check());
  ProcessRuntime process;
  const Runtime runtime = process.get();
  ASSIGN_OR_RETURN(PrivateKey key,
                   LoadPrivateKey(runtime.files, options.key_file));
  ASSIGN_OR_RETURN(auto store, OpenRocksStore(options.directory));
  LocalLog log(runtime, std::move(store), std::move(key), options.log_id);
  RpcServer server(runtime);
  RETURN_IF_ERROR(ServeTranslog(server, options.listen, log));
  server.ServeUntilStopped([&] { return log.healthy(); });
  return 0;
}

}  // namespace
}  // namespace custody

int main(int argc, char** argv) {
  if (argv[0] == custody::kCliName) {
    return custody::RunProgram(argv[0], "", argc, argv, custody::AddLogCommand);
  }
  custody::Options options;
  return custody::RunProgram(
      "custody-translog",
      "Keeps the transparency log, and serves appends and proofs over gRPC.",
      argc, argv, [&](custody::Command& command) {
        command
            .Add("--dir", "DIR", options.directory,
                 "The log's RocksDB directory, created if it is missing")
            .Required();
        command
            .Add("--key", "KEY", options.key_file,
                 "The private key that signs tree heads")
            .Required();
        command.Add("--log-id", "ID", options.log_id,
                    "The name that every tree head carries");
        options.listen.AddTo(command);
        command.SetFooter(
            "Example:\n  custody-translog --dir translog --key keys/log.key "
            "--log-id acme");
        command.SetAction([&] { return custody::Serve(options); });
      });
}
