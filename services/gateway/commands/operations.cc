#include <functional>
#include <memory>
#include <utility>

#include "core/json/write.h"
#include "core/text/unicode.h"
#include "core/text/utf8.h"
#include "services/gateway/commands/commands.h"
#include "services/gateway/payments/reconciler.h"

namespace custody {
namespace {

struct Options {
  std::string config_file;
  std::string id;
  std::string reason;
  bool all = false;
  bool json = false;
  bool force = false;
  bool provider_moved = false;
};

Status RequireOperations(const PaymentsConfig& config,
                         const std::string& path) {
  if (config.rules.empty()) return Fail("{} has no \"operations\"", path);
  return {};
}

// Reads only that part of the config, so that no credential need be set.
Result<std::unique_ptr<Operations>> OpenStore(Runtime runtime,
                                              const Options& options) {
  ASSIGN_OR_RETURN(
      const PaymentsConfig config,
      GatewayConfig::LoadPayments(runtime.files, options.config_file));
  RETURN_IF_ERROR(RequireOperations(config, options.config_file));
  if (const auto* local = std::get_if<OperationStoreConfig>(&config.store);
      local != nullptr && local->database &&
      FailedWith(runtime.files.Stamp(*local->database), ErrorCode::kNotFound)) {
    return Fail("{} does not exist; a gateway makes it at its first start",
                *local->database);
  }
  return OpenOperations(runtime, config);
}

std::string Row(const Operation& operation) {
  return Printable(Format("{}  {:<9}  {:>12} {}  {}  {}  {}", operation.id,
                          NameOf(operation.status), operation.amount,
                          operation.currency,
                          FormatInstant(operation.created_at), operation.tool,
                          operation.agent)) +
         "\n";
}

Result<int> List(const Options& options) {
  ProcessRuntime process;
  const Runtime runtime = process.get();
  ASSIGN_OR_RETURN(const auto store, OpenStore(runtime, options));
  std::string after;
  while (true) {
    ASSIGN_OR_RETURN(const auto page,
                     runtime.loop.Run(store->List(!options.all, after)));
    if (page.empty()) break;
    std::string text;
    for (const Operation& operation : page) {
      if (options.json) {
        text += (after.empty() ? "[\n  " : ",\n  ") +
                Printable(json::Compact(operation.Record()));
      } else {
        if (after.empty()) {
          text += Format("{:<36}  {:<9}  {:>16}  {:<24}  TOOL, AGENT\n",
                         "OPERATION", "STATUS", "MINOR UNITS", "CREATED");
        }
        text += Row(operation);
      }
      after = operation.id;
    }
    RETURN_IF_ERROR(WriteStdout(text));
  }
  if (options.json) return Finish(after.empty() ? "[]\n" : "\n]\n");
  if (after.empty()) {
    WriteStderr(options.all ? "No operations.\n" : "No open operations.\n");
  }
  return 0;
}

Result<int> Show(const Options& options) {
  ProcessRuntime process;
  ASSIGN_OR_RETURN(const auto store, OpenStore(process.get(), options));
  ASSIGN_OR_RETURN(const Operation operation,
                   process.get().loop.Run(store->Get(options.id)));
  const json::Value record = operation.Record();
  if (options.json) return Finish(ShowJson(record));
  std::string text;
  for (const auto& [name, value] : record.members()) {
    text += Printable(Format("{:<18} {}", name, json::Display(value))) + "\n";
  }
  return Finish(text);
}

// Starting a gateway also recovers the payments of any that crashed.
Result<int> Settle(
    const Options& options,
    const std::function<Task<Result<Operation>>(Reconciler&)>& work) {
  ProcessRuntime process;
  const Runtime runtime = process.get();
  ASSIGN_OR_RETURN(GatewayConfig config,
                   GatewayConfig::Load(runtime.files, options.config_file));
  RETURN_IF_ERROR(RequireOperations(config.payments, options.config_file));
  ASSIGN_OR_RETURN(
      const auto gateway,
      Gateway::Start(runtime, std::move(config), Purpose::kSettle));
  Reconciler reconciler(*gateway);
  const auto operation =
      InContext("operation " + options.id, runtime.loop.Run(work(reconciler)));
  runtime.loop.Run(gateway->Close());
  RETURN_IF_ERROR(operation);
  EvidenceStore& evidence = *gateway->parts().evidence;
  const std::string& receipt_id = operation->settled_by.empty()
                                      ? operation->original_receipt_id
                                      : operation->settled_by;
  const bool is_stored =
      runtime.loop.Run(evidence.Read(receipt_id, BundleKind::kReceipt))
          .has_value();
  return Finish(
      ShowJson(json::Object()
                   .Set("operation", operation->id)
                   .Set("status", NameOf(operation->status))
                   .Set("receipt", is_stored ? evidence.PlaceOf(receipt_id)
                                             : json::Value())));
}

Result<int> Close(const Options& options) {
  if (options.reason.find_first_not_of(" \t\r\n") == std::string::npos ||
      options.reason.size() > 4096 || !IsUtf8(options.reason)) {
    return Fail("--reason must say why, in up to 4,096 bytes of UTF-8");
  }
  return Settle(options, [&](Reconciler& reconciler) {
    return reconciler.Close(options.id, options.reason, options.force);
  });
}

Command AddWithConfig(Command& parent, const std::string& name,
                      const std::string& summary, Options& options) {
  Command command = parent.AddSubcommand(name, summary);
  AddConfigFlag(command, options.config_file);
  return command;
}

}  // namespace

void AddOperationCommands(Command& program) {
  const auto options = std::make_shared<Options>();
  Command reconcile =
      AddWithConfig(program, "reconcile",
                    "Ask the provider now what became of a payment", *options);
  reconcile.Add("--operation", "ID", options->id, "The operation's id")
      .Required();
  reconcile.AddSwitch(
      "--provider-moved", options->provider_moved,
      "The provider is the same, although its address has changed");
  reconcile.SetFooter(
      "A serving gateway does this by itself, on a schedule.\n\n"
      "Example:\n  agent-custody reconcile --config gateway.json --operation "
      "ID");
  reconcile.SetAction([options] {
    return Settle(*options, [&](Reconciler& reconciler) {
      return reconciler.Reconcile(options->id,
                                  {.provider_moved = options->provider_moved});
    });
  });

  Command operations =
      program.AddSubcommand("operations", "List, show and close payments");
  operations.SetFooter(
      "Example:\n  agent-custody operations list --config gateway.json");
  Command list =
      AddWithConfig(operations, "list", "List the open operations", *options);
  list.AddSwitch("--all", options->all,
                 "Also those that are confirmed or failed");
  list.AddSwitch("--json", options->json, "Print an array");
  list.SetAction([options] { return List(*options); });

  Command show =
      AddWithConfig(operations, "show", "Show one operation", *options);
  show.Add("id", "ID", options->id, "The operation's id").Required();
  show.AddSwitch("--json", options->json, "Print it as JSON");
  show.SetFooter(
      "Example:\n  agent-custody operations show ID --config gateway.json");
  show.SetAction([options] { return Show(*options); });

  Command close = AddWithConfig(
      operations, "close", "Fail an operation that the provider never received",
      *options);
  close.Add("id", "ID", options->id, "The operation's id").Required();
  close
      .Add("--reason", "TEXT", options->reason,
           "Why; it is signed into a logged receipt")
      .Required();
  close.AddSwitch(
      "--force", options->force,
      "Even if the provider acknowledged the call, has a record that is not "
      "final, may still be at work on it, or cannot be asked");
  close.SetFooter(
      "It asks the provider first, and then releases the amount from the "
      "budget.\n\n"
      "Example:\n  agent-custody operations close ID --config gateway.json "
      "--reason \"never sent\"");
  close.SetAction([options] { return Close(*options); });
}

}  // namespace custody
