// `agent-custody log` and custody-translog: one server, with different fronts.

#include <malloc.h>

#include <memory>
#include <utility>

#include "core/merkle/key_document.h"
#include "core/merkle/tenancy.h"
#include "platform/files/evidence_files.h"
#include "platform/process/signals.h"
#include "services/translog/commands/commands.h"
#include "services/translog/commands/log_flags.h"
#include "services/translog/fronts/http_service.h"
#include "services/translog/fronts/rpc_service.h"

namespace custody {
namespace {

struct Fronts {
  std::optional<HttpListenFlags> http;
  std::optional<ListenFlags> rpc;
};

// The name of a tenant that anyone who can connect may append to, if any.
std::optional<std::string> OpenTenant(const Tenants& tenants) {
  for (const auto& tenant : tenants.All()) {
    if (tenant->registry() == nullptr && !tenant->record()->has_had_token) {
      return tenant->id();
    }
  }
  return std::nullopt;
}

Result<json::Value> KeyDocument(Runtime runtime, const LogFlags& flags,
                                Tenants& tenants) {
  ASSIGN_OR_RETURN(const auto retired,
                   LoadPublicKeys<LogKeys>(runtime.files, flags.retired_keys));
  const auto caller = tenants.Find(kDefaultTenant, std::nullopt);
  return MakeKeyDocument(
      caller ? caller->tenant->record()->log_id : std::nullopt,
      tenants.key().public_key(), runtime.clock.Now(), retired);
}

Result<std::unique_ptr<HttpServer>> ServeHttp(Runtime runtime,
                                              const LogFlags& flags,
                                              const HttpListenFlags& listen,
                                              Tenants& tenants, Notes& notes) {
  ASSIGN_OR_RETURN(const HostPort address, listen.Address());
  const std::optional<std::string> open = OpenTenant(tenants);
  const bool is_proxied =
      listen.trust_proxy ||
      (flags.public_url &&
       !Url::Parse(*flags.public_url).value_or(Url{.loopback = true}).loopback);
  if (open && (is_proxied || !address.IsLoopback())) {
    return Fail("{}, so anyone could append: give {}",
                address.IsLoopback()
                    ? "a proxy leads here from outside"
                    : address.host + " is not a loopback address",
                open == kDefaultTenant ? "--token-env"
                                       : Format("tenant {} a tokenEnv", *open));
  }
  ASSIGN_OR_RETURN(json::Value keys, KeyDocument(runtime, flags, tenants));
  ASSIGN_OR_RETURN(
      auto server,
      HttpServer::Start(runtime, listen,
                        LogHttpService(tenants, notes, std::move(keys))));
  RETURN_IF_ERROR(
      InContext("--public-url",
                Url::Parse(flags.public_url.value_or(server->origin())))
          .and_then(std::bind_front(&Notes::Start, &notes)));
  WriteStderr(Format(
      "agent-custody log: {}/ keyid={} {}\n", server->origin(),
      tenants.key().keyid(),
      open ? "open to appends from this machine" : "appending needs a token"));
  return server;
}

Result<int> Serve(const LogFlags& flags, const Fronts& fronts) {
  ASSIGN_OR_RETURN(TenantsOptions options, flags.ToOptions());
  if (fronts.http) RETURN_IF_ERROR(fronts.http->Address());
  if (fronts.rpc) RETURN_IF_ERROR(fronts.rpc->Check());
  std::vector<NoteWitness> witnesses;
  for (const std::string& text : flags.witnesses) {
    if (!fronts.http) return Fail("--c2sp-witness needs --http");
    ASSIGN_OR_RETURN(NoteWitness witness,
                     InContext("--c2sp-witness", NoteWitness::Parse(text)));
    witnesses.push_back(std::move(witness));
  }

  // Buffers pass between RocksDB's threads and ours, and each further arena
  // would keep its own peak.
  mallopt(M_ARENA_MAX, 2);
  ProcessRuntime process;
  const Runtime runtime = process.get();
  ASSIGN_OR_RETURN(PrivateKey key,
                   LoadPrivateKey(runtime.files, flags.key_file));
  ASSIGN_OR_RETURN(const auto tenants,
                   Tenants::Open(runtime, std::move(options), std::move(key)));
  Notes notes(runtime, *tenants, std::move(witnesses));
  CatchStopSignals();
  std::unique_ptr<HttpServer> http;
  if (fronts.http) {
    ASSIGN_OR_RETURN(http,
                     ServeHttp(runtime, flags, *fronts.http, *tenants, notes));
  }
  if (!fronts.rpc) {
    while (!WaitForStop(std::chrono::seconds(1))) tenants->Upkeep();
    return 0;
  }
  RpcServer server(runtime);
  RETURN_IF_ERROR(ServeTranslog(server, *fronts.rpc, *tenants));
  server.ServeUntilStopped([&] { return tenants->Upkeep(); });
  return 0;
}

std::vector<Role> Roles() {
  const Role reader{"reader",
                    {"GetHead", "GetInclusionProof", "GetConsistencyProof",
                     "ListLeaves", "ListCheckpoints"}};
  Role writer{"writer", {"Append", "BatchAppend"}};
  writer.methods.append_range(reader.methods);
  return {writer, reader};
}

struct ServiceOptions {
  LogFlags log;
  ListenFlags listen{.default_port = 8793, .roles = Roles()};
  std::optional<std::string> http;
  bool trust_proxy = false;
};

// HTTP is for outsiders, so it asks for no client certificate.
Result<int> RunService(const ServiceOptions& options) {
  Fronts fronts{.rpc = options.listen};
  if (options.http) {
    ASSIGN_OR_RETURN(
        fronts.http,
        options.listen.HttpFront("--http", *options.http, options.trust_proxy));
  }
  return Serve(options.log, fronts);
}

}  // namespace

void DefineTranslogService(Command& program) {
  const auto options = std::make_shared<ServiceOptions>();
  options->log.AddTo(program);
  options->listen.AddTo(program);
  const Flag http =
      program.Add("--http", "HOST:PORT", options->http,
                  "Also serve the HTTP API, under --tls-cert if given");
  program
      .AddSwitch("--trust-proxy", options->trust_proxy,
                 "A proxy ends TLS for --http, so serve that plain")
      .Needs(http);
  program.SetFooter(
      "Example:\n  custody-translog --dir translog --key keys/log.key "
      "--log-id acme");
  program.SetAction([options] { return RunService(*options); });
}

void AddLogCommand(Command& program) {
  const auto flags = std::make_shared<LogFlags>();
  const auto listen = std::make_shared<HttpListenFlags>("8787");
  Command command =
      program.AddSubcommand("log", "Serve a transparency log over HTTP");
  flags->AddTo(command);
  listen->AddTo(command);
  command.SetFooter(
      "Example:\n  agent-custody log --file log.jsonl --key keys/log.key "
      "--log-id acme");
  command.SetAction([=] { return Serve(*flags, {.http = *listen}); });
}

}  // namespace custody
