#include <unistd.h>

#include <cerrno>
#include <memory>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "cli/commands.h"
#include "cli/common.h"

namespace custody::cli {
namespace {

struct Options {
  std::string config_file;
  std::optional<std::string> metrics_listen;
};

// The gateway is a program of its own so that the other commands start without
// loading its libraries.
Result<int> Run(const Options& options) {
  ASSIGN_OR_RETURN(const std::string program,
                   SiblingProgram("custody-gateway"));
  std::vector<std::string> words = {program, "--stdio",
                                    "--config=" + options.config_file};
  if (options.metrics_listen) {
    words.push_back("--metrics-listen=" + *options.metrics_listen);
  }
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  execv(program.c_str(), argv.data());
  return Fail("cannot run {}: {}; it must be installed beside agent-custody",
              program, std::generic_category().message(errno));
}

}  // namespace

void AddGateway(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.AddSubcommand(
      "gateway", "Serve MCP on stdio, in front of your tools");
  command.Add("--config", "FILE", options->config_file, "The gateway.json")
      .Required();
  command.Add("--metrics-listen", "HOST:PORT", options->metrics_listen,
              "Also serve Prometheus /metrics on this loopback address");
  command.SetFooter(
      "An MCP client starts this command; `agent-custody init` prints the "
      "entry for\n"
      "it. To serve gRPC, run custody-gateway.\n\n"
      "Example:\n  agent-custody gateway --config custody/gateway.json");
  command.SetAction([options] { return Run(*options); });
}

}  // namespace custody::cli
