#include "services/translog/log_command.h"

#include <memory>
#include <utility>

#include "core/merkle/key_document.h"
#include "platform/config/secret.h"
#include "platform/files/evidence_files.h"
#include "platform/process/signals.h"
#include "services/translog/file_store.h"
#include "services/translog/http_service.h"

namespace custody {
namespace {

struct Options {
  std::string file;
  std::string key_file;
  std::vector<std::string> retired_keys;
  std::optional<std::string> log_id;
  std::optional<std::string> token_variable;
  bool hash_only = false;
  HttpListenFlags listen{.port = "8787"};
};

Result<int> Serve(const Options& options) {
  ASSIGN_OR_RETURN(const HostPort address, options.listen.Address());
  LogHttpOptions api{.hash_only = options.hash_only};
  if (options.token_variable) {
    ASSIGN_OR_RETURN(api.token, InContext("--token-env",
                                          ReadSecret(*options.token_variable)));
  } else if (!address.IsLoopback()) {
    return Fail(
        "{} is not a loopback address, so anyone could append: give "
        "--token-env",
        address.host);
  }
  ProcessRuntime process;
  const Runtime runtime = process.get();
  ASSIGN_OR_RETURN(const PrivateKey key,
                   LoadPrivateKey(runtime.files, options.key_file));
  ASSIGN_OR_RETURN(
      const auto retired,
      LoadPublicKeys<LogKeys>(runtime.files, options.retired_keys));
  api.key_document = MakeKeyDocument(options.log_id, key.public_key(),
                                     runtime.clock.Now(), retired);
  ASSIGN_OR_RETURN(auto store, OpenFileStore(runtime.files, options.file));
  LocalLog log(runtime, std::move(store), key, options.log_id);

  CatchStopSignals();
  ASSIGN_OR_RETURN(const auto server,
                   HttpServer::Start(runtime, options.listen,
                                     LogHttpService(log, std::move(api))));
  WriteStderr(Format(
      "agent-custody log: {}/ keyid={} {}\n", server->origin(), key.keyid(),
      options.token_variable ? "appending needs the token"
                             : "open to appends from this machine"));
  WaitUntilStopped();
  return 0;
}

}  // namespace

void AddLogCommand(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command =
      program.AddSubcommand("log", "Serve a transparency log over HTTP");
  command
      .Add("--file", "FILE", options->file,
           "The log file, created if it is missing")
      .Required();
  command
      .Add("--key", "KEY", options->key_file,
           "The private key that signs tree heads")
      .Required();
  command.Add("--retired-key", "PUB", options->retired_keys,
              "An earlier key, to keep listing; may be repeated");
  command.Add("--log-id", "ID", options->log_id,
              "The name that every tree head carries");
  command.Add("--token-env", "NAME", options->token_variable,
              "The variable that holds the bearer token for appending");
  command.AddSwitch("--hash-only", options->hash_only,
                    "Take only the hashes of leaves, never their content");
  options->listen.AddTo(command);
  command.SetFooter(
      "Example:\n  agent-custody log --file log.jsonl --key keys/log.key "
      "--log-id acme");
  command.SetAction([options] { return Serve(*options); });
}

}  // namespace custody
