#include <memory>
#include <string>

#include "cli/commands.h"
#include "cli/common.h"
#include "client/keys.h"

namespace custody::cli {
namespace {

struct Options {
  std::string directory;
  std::string name;
};

Result<int> Run(const Options& options) {
  if (options.name.empty() || options.name.contains('/')) {
    return Fail("--name must be a plain file name; put the directory in --dir");
  }
  const KeyPairFiles paths = KeyPairFiles::In(options.directory, options.name);
  ASSIGN_OR_RETURN(const PrivateKey key, CreateKeyPair(paths));
  return Finish(Format("keyid {}\nprivate {}\npublic  {}\n", key.keyid(),
                       paths.private_path, paths.public_path));
}

}  // namespace

void AddKeygen(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.AddSubcommand("keygen", "Make an Ed25519 key pair");
  command
      .Add("--dir", "DIR", options->directory,
           "Where to put it; created if it is missing")
      .Required();
  command
      .Add("--name", "NAME", options->name,
           "Writes NAME.key (private) and NAME.pub")
      .Required();
  command.SetFooter(
      "An existing key is never overwritten.\n\n"
      "Example:\n  agent-custody keygen --dir keys --name approver");
  command.SetAction([options] { return Run(*options); });
}

}  // namespace custody::cli
