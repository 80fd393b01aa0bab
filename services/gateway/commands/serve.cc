#include <unistd.h>

#include <memory>
#include <optional>
#include <utility>

#include "platform/process/signals.h"
#include "services/gateway/commands/commands.h"
#include "services/gateway/payments/schedule.h"
#include "services/gateway/serving/http_front.h"
#include "services/gateway/serving/service.h"
#include "services/gateway/serving/stdio_server.h"

namespace custody {
namespace {

struct Options {
  std::string config_file;
  bool grpc = false;
  ListenFlags listen{.default_port = 8791};
  bool http = false;
  HttpListenFlags http_listen{.port = "8790"};
  std::optional<double> idle_minutes;

  bool stdio() const { return !grpc && !http; }
};

Status CheckFlags(const Options& options) {
  RETURN_IF_ERROR(options.listen.Check());
  if (options.http) RETURN_IF_ERROR(options.http_listen.Address());
  const double idle = options.idle_minutes.value_or(1);
  if (idle > 0 && idle < 1e6) return {};
  return Fail("--idle-minutes must be above zero and below a million");
}

Status CheckTransports(const Options& options, const GatewayConfig& config) {
  if (options.stdio() && !config.grant_file) {
    return Fail(
        "{}: grantFile is missing; on stdio it names the session's grant",
        config.path);
  }
  if (!options.stdio() && config.agents.empty()) {
    return Fail(
        "{}: agents is missing, so nobody could call over the network; add one "
        "with `agent-custody token`, or serve MCP on stdio with `agent-custody "
        "gateway`",
        config.path);
  }
  return {};
}

// Returns once it has been stopped and has answered every call that it took.
Status ServeTransports(const Options& options, Gateway& gateway) {
  const GatewayParts& parts = gateway.parts();
  std::optional<VerifiedGrant> grant;
  std::unique_ptr<Callers> callers;
  if (options.stdio()) {
    ASSIGN_OR_RETURN(grant,
                     parts.LoadUsableGrant(parts.config.grant_file.value()));
  } else {
    ASSIGN_OR_RETURN(callers, Callers::Load(gateway));
  }
  CatchStopSignals();
  RpcServer server(parts.runtime, [&gateway] { return gateway.OwnHealth(); });
  if (options.grpc) {
    RETURN_IF_ERROR(ServeGateway(server, options.listen, gateway, *callers));
  } else if (options.listen.metrics_listen) {
    RETURN_IF_ERROR(server.StartMetricsOnly("custody-gateway", options.listen));
  }
  std::unique_ptr<HttpFront> http;
  if (options.http) {
    const auto idle =
        options.idle_minutes.value_or(30) * std::chrono::minutes(1);
    ASSIGN_OR_RETURN(http,
                     HttpFront::Start(gateway, *callers, options.http_listen,
                                      std::chrono::ceil<Duration>(idle)));
    WriteStderr(
        Format("agent-custody gateway: {} keyid={} one session per grant; GET "
               "/health\n",
               http->url(), parts.key.keyid()));
  }
  std::optional<StdioServer> stdio;
  if (grant) {
    stdio.emplace(gateway, *std::move(grant), STDIN_FILENO, STDOUT_FILENO,
                  RequestStop);
  }
  const std::jthread reconciling = StartReconciling(gateway);
  server.ServeUntilStopped([&] {
    if (callers != nullptr) callers->Reload();
    if (http != nullptr) http->Maintain();
    return parts.runtime.loop.Run(gateway.Maintain());
  });
  return {};
}

Result<int> Serve(const Options& options) {
  RETURN_IF_ERROR(CheckFlags(options));
  ProcessRuntime process;
  const Runtime runtime = process.get();
  ASSIGN_OR_RETURN(GatewayConfig config,
                   GatewayConfig::Load(runtime.files, options.config_file));
  RETURN_IF_ERROR(CheckTransports(options, config));
  ASSIGN_OR_RETURN(const auto gateway,
                   Gateway::Start(runtime, std::move(config)));
  const Status served = ServeTransports(options, *gateway);
  runtime.loop.Run(gateway->Close());
  RETURN_IF_ERROR(served);
  return 0;
}

}  // namespace

void DefineService(Command& program) {
  const auto options = std::make_shared<Options>(Options{.grpc = true});
  const auto http_address = std::make_shared<std::optional<std::string>>();
  AddConfigFlag(program, options->config_file);
  options->listen.AddTo(program);
  const Flag http_flag =
      program.Add("--http-listen", "HOST:PORT", *http_address,
                  "Also serve MCP over HTTP here, with the same certificates");
  program
      .AddSwitch("--trust-proxy", options->http_listen.trust_proxy,
                 "A proxy ends TLS for --http-listen, so serve that plain")
      .Needs(http_flag);
  program.SetFooter("Example:\n  custody-gateway --config gateway.json");
  program.SetAction([options, http_address]() -> Result<int> {
    if (*http_address) {
      const ListenFlags& listen = options->listen;
      HttpListenFlags& http = options->http_listen;
      ASSIGN_OR_RETURN(http, listen.HttpFront("--http-listen", **http_address,
                                              http.trust_proxy));
      if (!http.trust_proxy) http.tls_client_ca = listen.tls_client_ca;
      http.optional_client_certificate = listen.optional_client_certificate;
      options->http = true;
    }
    return Serve(*options);
  });
}

void AddGatewayCommand(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command =
      program.AddSubcommand("gateway", "Serve MCP in front of your tools");
  AddConfigFlag(command, options->config_file);
  const Flag http = command.AddSwitch(
      "--http", options->http,
      "Serve many agents over Streamable HTTP, not one on stdio");
  for (const Flag flag : options->http_listen.AddTo(command)) flag.Needs(http);
  command
      .Add("--idle-minutes", "N", options->idle_minutes,
           "When to end a session that is not used (default: 30)")
      .Needs(http);
  command.Add("--metrics-listen", "HOST:PORT", options->listen.metrics_listen,
              "Also serve Prometheus /metrics on this loopback address");
  command.SetFooter(
      "On stdio an MCP client starts this command; `agent-custody init` prints "
      "the\n"
      "entry for it. For HTTP, `agent-custody token` does. To serve gRPC, run\n"
      "custody-gateway.\n\n"
      "Example:\n  agent-custody gateway --config custody/gateway.json");
  command.SetAction([options] { return Serve(*options); });
}

}  // namespace custody
