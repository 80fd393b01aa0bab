#include <unistd.h>

#include <optional>
#include <string>
#include <utility>

#include "platform/files/files.h"
#include "platform/flags/command.h"
#include "platform/process/signals.h"
#include "services/gateway/service.h"
#include "services/gateway/stdio_server.h"

namespace custody {
namespace {

struct Options {
  std::string config_file;
  bool stdio = false;
  ListenFlags listen{.default_port = 8791};

  bool serves_grpc() const { return !stdio || listen.listen; }
};

Status CheckTransports(const Options& options, const GatewayConfig& config) {
  if (options.stdio && !config.grant_file) {
    return Fail(
        "{}: grantFile is missing; on stdio it names the session's grant",
        config.path);
  }
  if (options.serves_grpc() && config.agents.empty()) {
    return Fail(
        "{}: agents is missing, so nobody could call over gRPC; add it, or "
        "serve MCP on stdio with `agent-custody gateway`",
        config.path);
  }
  return {};
}

Result<VerifiedGrant> LoadSessionGrant(Gateway& gateway,
                                       const std::string& path) {
  ASSIGN_OR_RETURN(const json::Value envelope,
                   ReadJsonFile(gateway.parts().runtime.files, path));
  ASSIGN_OR_RETURN(VerifiedGrant grant,
                   InContext(path, gateway.VerifyGrant(envelope)));
  RETURN_IF_ERROR(InContext(path, gateway.CheckUsable(grant)));
  return grant;
}

// Returns once it has been stopped and has answered every call that it took.
Status ServeTransports(const Options& options, Gateway& gateway) {
  const Runtime runtime = gateway.parts().runtime;
  std::optional<VerifiedGrant> grant;
  if (options.stdio) {
    ASSIGN_OR_RETURN(
        grant,
        LoadSessionGrant(gateway, gateway.parts().config.grant_file.value()));
  }
  CatchStopSignals();
  RpcServer server(runtime);
  if (options.serves_grpc()) {
    RETURN_IF_ERROR(ServeGateway(server, options.listen, gateway));
  } else if (options.listen.metrics_listen) {
    RETURN_IF_ERROR(server.StartMetricsOnly("custody-gateway", options.listen));
  }
  std::optional<StdioServer> stdio;
  if (grant) {
    stdio.emplace(gateway, *std::move(grant), STDIN_FILENO, STDOUT_FILENO,
                  RequestStop);
  }
  server.ServeUntilStopped(
      [&] { return runtime.loop.Run(gateway.Maintain()); });
  return {};
}

Result<int> Serve(const Options& options) {
  RETURN_IF_ERROR(options.listen.Check());
  ProcessRuntime process;
  const Runtime runtime = process.get();
  ASSIGN_OR_RETURN(GatewayConfig config,
                   GatewayConfig::Load(runtime.files, options.config_file));
  RETURN_IF_ERROR(CheckTransports(options, config));
  ASSIGN_OR_RETURN(GatewayParts parts, LoadParts(runtime, std::move(config)));
  RETURN_IF_ERROR(StartUpstreams(parts));
  ASSIGN_OR_RETURN(const auto gateway, Gateway::Open(std::move(parts)));
  const Status served = ServeTransports(options, *gateway);
  runtime.loop.Run(gateway->Close());
  RETURN_IF_ERROR(served);
  return 0;
}

void AddGatewayCommand(Command& program, Options& options) {
  Command command =
      program.AddSubcommand("gateway", "Serve MCP in front of your tools");
  options.stdio = true;
  command.Add("--config", "FILE", options.config_file, "The gateway.json")
      .Required();
  command.Add("--metrics-listen", "HOST:PORT", options.listen.metrics_listen,
              "Also serve Prometheus /metrics on this loopback address");
  command.SetFooter(
      "Example:\n  agent-custody gateway --config custody/gateway.json");
  command.SetAction([&] { return Serve(options); });
}

}  // namespace
}  // namespace custody

int main(int argc, char** argv) {
  custody::Options options;
  if (argv[0] == custody::kCliName) {
    return custody::RunProgram(argv[0], "", argc, argv,
                               [&](custody::Command& program) {
                                 custody::AddGatewayCommand(program, options);
                               });
  }
  return custody::RunProgram(
      "custody-gateway",
      "Stands between agents and their tools, and signs a receipt for every "
      "call.",
      argc, argv, [&](custody::Command& command) {
        command.Add("--config", "FILE", options.config_file, "The gateway.json")
            .Required();
        command.AddSwitch(
            "--stdio", options.stdio,
            "Serve MCP on standard input and output, under the config's "
            "grantFile; gRPC and metrics are then served only where a flag "
            "says");
        options.listen.AddTo(command);
        command.SetFooter("Example:\n  custody-gateway --config gateway.json");
        command.SetAction([&] { return custody::Serve(options); });
      });
}
