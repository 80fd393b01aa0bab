// `agent-custody log-admin`.

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <utility>

#include "core/crypto/public_key.h"
#include "core/json/write.h"
#include "core/merkle/tenancy.h"
#include "core/text/plural.h"
#include "core/text/unicode.h"
#include "platform/clock/clock.h"
#include "platform/files/files.h"
#include "services/translog/commands/commands.h"
#include "services/translog/file_store.h"
#include "services/translog/import.h"
#include "services/translog/tenants/storage.h"

namespace custody {
namespace {

constexpr size_t kMaxPolicyBytes = size_t{4} << 20;

struct Options {
  std::optional<std::string> directory;
  std::optional<std::string> database_variable;
  std::string tenant;
  std::string value;  // The second positional, or the label or name.
  std::optional<std::string> log_id;
  std::optional<std::string> file;
  std::optional<std::string> to_file;
  bool hash_only = false;
  bool json = false;
};

using Step = Result<int> (*)(LogStorage& storage, const Options& options);

Author ThisUser() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing else here reads accounts.
  const passwd* account = getpwuid(getuid());
  return {.actor = Format(
              "cli:{}@{}",
              account != nullptr ? account->pw_name : std::to_string(getuid()),
              host.data()),
          .at = SystemClock().Now()};
}

// As JSON, or else a line for each row, with these members in columns.
Result<int> Show(const Options& options, const Result<json::Array>& rows,
                 const std::vector<std::string_view>& columns) {
  RETURN_IF_ERROR(rows);
  if (options.json) return Finish(ShowJson(*rows));
  std::vector<std::vector<std::string>> table = {
      {columns.begin(), columns.end()}};
  for (const json::Value& row : *rows) {
    table.emplace_back();
    for (const std::string_view column : columns) {
      const json::Value& cell = row[column];
      table.back().push_back(cell.is_null() ? "-"
                             : Hash::FromHex(cell.text())
                                 ? std::string(ShortId(cell.text()))
                                 : Printable(json::Display(cell)));
    }
  }
  std::vector<size_t> widths(columns.size());
  for (const auto& row : table) {
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      widths[i] = std::max(widths[i], row[i].size() + 2);
    }
  }
  std::string text;
  for (const auto& row : table) {
    for (size_t i = 0; i < row.size(); ++i) {
      text += Format("{:{}}", row[i], widths[i]);
    }
    text += '\n';
  }
  return Finish(text);
}

Result<int> Report(const Status& done, const Options& options,
                   std::string_view what) {
  RETURN_IF_ERROR(done);
  return Finish(Format("tenant {}: {}\n", options.tenant, Printable(what)));
}

Result<int> AddTenant(LogStorage& storage, const Options& options) {
  const std::string log_id = options.log_id.value_or(options.tenant);
  return Report(
      storage.registry().AddTenant(ThisUser(), options.tenant, log_id,
                                   options.hash_only),
      options,
      Format("added at /{} with log id {}", PrefixOf(options.tenant), log_id));
}

Result<int> ListTenants(LogStorage& storage, const Options& options) {
  ASSIGN_OR_RETURN(const auto tenants, storage.registry().Tenants());
  json::Array rows;
  for (const TenantRecord& tenant : tenants) {
    rows.emplace_back(json::Object()
                          .Set("id", tenant.id)
                          .Set("logId", tenant.log_id.value_or(""))
                          .Set("plan", tenant.plan)
                          .Set("hashOnly", tenant.hash_only)
                          .Set("tokens", tenant.live_tokens.size())
                          .Set("createdAt", tenant.created_at)
                          .Set("disabledAt", tenant.disabled_at.empty()
                                                 ? json::Value()
                                                 : tenant.disabled_at));
  }
  return Show(options, rows,
              {"id", "logId", "plan", "hashOnly", "tokens", "disabledAt"});
}

Result<int> DisableTenant(LogStorage& storage, const Options& options) {
  return Report(
      storage.registry().SetDisabled(ThisUser(), options.tenant, true), options,
      "disabled");
}

Result<int> EnableTenant(LogStorage& storage, const Options& options) {
  return Report(
      storage.registry().SetDisabled(ThisUser(), options.tenant, false),
      options, "enabled");
}

Result<int> SetPlan(LogStorage& storage, const Options& options) {
  return Report(
      storage.registry().SetPlan(ThisUser(), options.tenant, options.value),
      options, "on plan " + options.value);
}

Result<int> AddToken(LogStorage& storage, const Options& options) {
  ASSIGN_OR_RETURN(
      const std::string token,
      storage.registry().AddToken(ThisUser(), options.tenant, options.value));
  WriteStderr(Format("This token is not shown again. Its hash starts {}.\n",
                     ShortId(Sha256({token}).Hex())));
  return Finish(token + "\n");
}

Result<int> ListTokens(LogStorage& storage, const Options& options) {
  return Show(options, storage.registry().Tokens(options.tenant),
              {"tokenHash", "createdAt", "revokedAt", "label"});
}

Result<int> RevokeToken(LogStorage& storage, const Options& options) {
  return Report(
      storage.registry().RevokeToken(ThisUser(), options.tenant, options.value),
      options, "revoked 1 token");
}

Result<int> AddPolicy(LogStorage& storage, const Options& options) {
  ASSIGN_OR_RETURN(
      const std::string text,
      ReadFile(RealFileSystem(), options.file.value(), kMaxPolicyBytes));
  ASSIGN_OR_RETURN(const std::string id,
                   storage.registry().AddPolicy(ThisUser(), options.tenant,
                                                options.value, text));
  return Report(
      {}, options,
      Format("published {} with digest {}", id, Sha256({text}).Hex()));
}

Result<int> ListPolicies(LogStorage& storage, const Options& options) {
  RETURN_IF_ERROR(storage.registry().Find(options.tenant));
  return Show(options, storage.registry().Policies(options.tenant),
              {"id", "digest", "createdAt", "name"});
}

Result<int> RemovePolicy(LogStorage& storage, const Options& options) {
  return Report(storage.registry().RemovePolicy(ThisUser(), options.tenant,
                                                options.value),
                options, "removed " + options.value);
}

Result<int> ShowAuditTrail(LogStorage& storage, const Options& options) {
  if (!options.tenant.empty()) {
    RETURN_IF_ERROR(storage.registry().Find(options.tenant));
  }
  return Show(
      options,
      storage.registry().AuditTrail(options.tenant, INT64_MAX, INT64_MAX),
      {"id", "at", "actor", "action", "tenantId", "detail"});
}

Result<int> ImportLog(LogStorage& storage, const Options& options) {
  if (!options.file && !options.to_file) {
    return Fail("give --file to copy a log in, or --to-file to copy one out");
  }
  const std::string name(options.tenant.empty() ? kDefaultTenant
                                                : options.tenant);
  if (options.file) RETURN_IF_ERROR(RealFileSystem().Stamp(*options.file));
  if (options.file && name == kDefaultTenant &&
      !storage.registry().Find(name)) {
    RETURN_IF_ERROR(storage.registry().AddTenant(
        ThisUser(), name, options.log_id.value_or(name), false));
  }
  ASSIGN_OR_RETURN(const TenantRecord tenant, storage.registry().Find(name));
  if (options.log_id && options.log_id != tenant.log_id) {
    return Fail("tenant {} has another log id, which --log-id cannot change",
                name);
  }
  ASSIGN_OR_RETURN(
      auto target,
      storage.OpenStore(name, options.file ? OpenFor::kImport : OpenFor::kUse));
  std::unique_ptr<LogStore> source;
  if (options.to_file) {
    source = std::move(target);
    ASSIGN_OR_RETURN(target, OpenFileStore(RealFileSystem(), *options.to_file,
                                           OpenFor::kImport));
  }
  bool is_torn = false;
  ASSIGN_OR_RETURN(
      const Imported imported,
      Import(options.file
                 ? LeavesOfFile(RealFileSystem(), *options.file, &is_torn)
                 : LeavesOfStore(*source),
             *target,
             options.to_file ? ImportMarkAt(RealFileSystem(), *options.to_file)
                             : storage.MarkOf(name),
             options.hash_only || tenant.hash_only));
  if (is_torn) {
    WriteStderr(
        "note: the file ends in an unfinished append, which is not part of the "
        "log\n");
  }
  return Finish(Format("imported {}; the log has {}, with root {}\n",
                       Counted(imported.added, "leaf", "leaves"),
                       imported.tree.size, imported.tree.root.Hex()));
}

class Definition {
 public:
  explicit Definition(Command& admin) : options_(std::make_shared<Options>()) {
    const Flag directory = admin.Add("--dir", "DIR", options_->directory,
                                     "The --dir of the log's server");
    admin
        .Add("--db-env", "NAME", options_->database_variable, "Or its --db-env")
        .Excludes(directory);
    admin.ShareFlagsWithSubcommands();
  }

  Options& options() { return *options_; }

  Command Add(Command& group, const std::string& name,
              const std::string& summary, Step step) {
    Command command = group.AddSubcommand(name, summary);
    command.SetAction([options = options_, step]() -> Result<int> {
      const bool create =
          step == AddTenant || (step == ImportLog && options->file);
      if (!options->directory && !options->database_variable) {
        return Fail("--dir or --db-env is required");
      }
      ProcessRuntime process;
      ASSIGN_OR_RETURN(
          const auto storage,
          options->directory
              ? LogStorage::InDirectory(*options->directory, create)
              : LogStorage::InPostgres(
                    process.get(), {.variable = *options->database_variable},
                    create));
      return step(*storage, *options);
    });
    return command;
  }

  Command AddForTenant(Command& group, const std::string& name,
                       const std::string& summary, Step step) {
    Command command = Add(group, name, summary, step);
    command.Add("tenant", "NAME", options_->tenant, "The tenant").Required();
    return command;
  }

  void AddJson(Command command) {
    command.AddSwitch("--json", options_->json, "Print an array");
  }

 private:
  const std::shared_ptr<Options> options_;
};

std::string Example(std::string_view arguments) {
  return Format("Example:\n  agent-custody log-admin --dir translog {}",
                arguments);
}

void AddTenantCommands(Definition& define, Command group) {
  Options& options = define.options();
  Command add = define.AddForTenant(group, "add", "Add a tenant", AddTenant);
  add.Add("--log-id", "ID", options.log_id,
          "The name in its heads, for good; the tenant's by default");
  add.AddSwitch("--hash-only", options.hash_only,
                "Never take the content of its leaves");
  define.AddJson(define.Add(group, "list", "List the tenants", ListTenants));
  define.AddForTenant(group, "disable",
                      "Stop serving a tenant, and keep its log", DisableTenant);
  define.AddForTenant(group, "enable", "Serve it again", EnableTenant);
  Command plan =
      define.AddForTenant(group, "plan", "Set a monthly quota", SetPlan);
  plan.Add(
          "plan", "PLAN", options.value,
          "unlimited, free (10,000), team (1,000,000), enterprise, or a number")
      .Required();
  plan.SetFooter(Example("tenant plan acme 50000"));
}

void AddTokenCommands(Definition& define, Command group) {
  Options& options = define.options();
  Command add =
      define.AddForTenant(group, "add", "Print a new token", AddToken);
  add.Add("--label", "TEXT", options.value, "Who or what it is for").Required();
  add.SetFooter(Example("token add acme --label fleet"));
  define.AddJson(
      define.AddForTenant(group, "list", "List a tenant's tokens", ListTokens));
  Command revoke =
      define.AddForTenant(group, "revoke", "Revoke a token", RevokeToken);
  revoke.Add("prefix", "HEX", options.value, "The start of its hash, as listed")
      .Required();
  revoke.SetFooter(Example("token revoke acme 3f9a61c07be2"));
}

void AddPolicyCommands(Definition& define, Command group) {
  Options& options = define.options();
  Command add = define.AddForTenant(group, "add",
                                    "Publish a version of a policy", AddPolicy);
  add.Add("--name", "TEXT", options.value, "What to call it").Required();
  add.Add("--file", "FILE", options.file, "The gateway's policy file")
      .Required();
  add.SetFooter(Example("policy add acme --name v1 --file policy.cedar"));
  define.AddJson(define.AddForTenant(
      group, "list", "List the published versions", ListPolicies));
  define.AddForTenant(group, "remove", "Withdraw one", RemovePolicy)
      .Add("id", "ID", options.value, "Its id, as listed")
      .Required();
}

}  // namespace

void AddLogAdminCommand(Command& program) {
  Command admin = program.AddSubcommand(
      "log-admin", "Manage a log's tenants, tokens and policies");
  Definition define(admin);
  Options& options = define.options();
  AddTenantCommands(
      define,
      admin.AddSubcommand("tenant", "Add, list, disable or limit tenants"));
  AddTokenCommands(define,
                   admin.AddSubcommand("token", "Add, list or revoke tokens"));
  AddPolicyCommands(define,
                    admin.AddSubcommand("policy", "Publish policy versions"));

  Command audit = define.Add(
      admin, "audit", "Show the changes made, newest first", ShowAuditTrail);
  audit.Add("--tenant", "NAME", options.tenant, "Only this tenant's");
  define.AddJson(audit);

  Command import = define.Add(admin, "import",
                              "Copy a log between a file and --dir or "
                              "--db-env, with its server stopped",
                              ImportLog);
  const Flag from =
      import.Add("--file", "FILE", options.file, "The log file to copy in");
  import
      .Add("--to-file", "FILE", options.to_file, "The log file to copy out to")
      .Excludes(from);
  import.Add("--tenant", "NAME", options.tenant,
             "Whose log, if not the default tenant's");
  import.Add("--log-id", "ID", options.log_id,
             "The id of the default tenant, if this creates it");
  import.AddSwitch("--hash-only", options.hash_only,
                   "Leave the leaves' content behind");
  import.SetFooter(Example("import --file log.jsonl --log-id main"));
  admin.SetFooter(
      "Example:\n"
      "  agent-custody log-admin --dir translog tenant add acme\n"
      "  agent-custody log-admin --dir translog token add acme --label fleet");
}

}  // namespace custody
