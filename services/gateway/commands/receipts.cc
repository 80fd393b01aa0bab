// `agent-custody receipts`.

#include <memory>
#include <string>

#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/text/plural.h"
#include "platform/sql/postgres.h"
#include "platform/sql/postgres_array.h"
#include "services/gateway/commands/commands.h"
#include "services/gateway/evidence/postgres_journal.h"
#include "services/gateway/evidence/receipt_files.h"

namespace custody {
namespace {

struct Options {
  std::string variable;
  std::string out;
  bool salts = false;
};

// Takes the database a slice of ids at a time, so memory does not grow with it.
class Copier {
 public:
  Copier(Database& database, FileSystem& files, const Options& options)
      : database_(database),
        files_(files),
        options_(options),
        receipts_(files, options.out) {}

  size_t copied() const { return copied_; }

  Status CopyAll() {
    for (Database::Row last = {"", ""};;) {
      ASSIGN_OR_RETURN(
          const auto listed,
          database_.Run("SELECT receipt_id, kind FROM bundles WHERE "
                        "(receipt_id, kind) > ($1, $2) ORDER BY 1, 2 LIMIT 64",
                        {last[0], last[1]}));
      if (listed.empty()) return receipts_.SyncAll();
      last = listed.back();
      PostgresArray all(PostgresArray::kText);
      PostgresArray missing(PostgresArray::kText);
      for (const Database::Row& row : listed) {
        if (!IsUuid(row[0])) {
          return Fail("{} holds a receipt id that is no UUID",
                      database_.name());
        }
        all.Add(row[0]);
        // An empty one is what power loss leaves of a file that was not synced.
        if (files_.Stamp(receipts_.PathOf(row[0], BundleKindIn(row[1])))
                .value_or(FileStamp())
                .size == 0) {
          missing.Add(row[0]);
        }
      }
      if (options_.salts) RETURN_IF_ERROR(CopySalts(all));
      if (!missing.empty()) RETURN_IF_ERROR(CopyBundles(missing));
    }
  }

 private:
  Status CopyBundles(const PostgresArray& ids) {
    ASSIGN_OR_RETURN(const auto rows,
                     database_.Run("SELECT receipt_id, kind, bundle FROM "
                                   "bundles WHERE receipt_id = ANY($1::text[])",
                                   {ids.view()}));
    for (const Database::Row& row : rows) {
      ASSIGN_OR_RETURN(const json::Value bundle,
                       InContext(row[0], json::Parse(row[2])));
      RETURN_IF_ERROR(
          ReplaceFile(files_, receipts_.PathOf(row[0], BundleKindIn(row[1])),
                      json::Pretty(bundle)));
      if (BundleKindIn(row[1]) == BundleKind::kReceipt) ++copied_;
    }
    return {};
  }

  Status CopySalts(const PostgresArray& ids) {
    ASSIGN_OR_RETURN(const auto rows,
                     database_.Run("SELECT receipt_id, salts FROM salts WHERE "
                                   "receipt_id = ANY($1::text[])",
                                   {ids.view()}));
    for (const Database::Row& row : rows) {
      ASSIGN_OR_RETURN(const json::Value document,
                       InContext(row[0], json::Parse(row[1])));
      RETURN_IF_ERROR(receipts_.WriteSalts(options_.out, row[0],
                                           document["salts"].members()));
    }
    return {};
  }

  Database& database_;
  FileSystem& files_;
  const Options& options_;
  const ReceiptFiles receipts_;
  size_t copied_ = 0;
};

Result<int> Run(const Options& options) {
  ProcessRuntime process;
  const Runtime runtime = process.get();
  ASSIGN_OR_RETURN(const auto database,
                   OpenPostgres(runtime, {.variable = options.variable},
                                EvidenceSchema(), {.allowed = false}));
  RETURN_IF_ERROR(
      CreateDirectories(runtime.files, options.out, Access::kDefault));
  Copier copier(*database, runtime.files, options);
  RETURN_IF_ERROR(copier.CopyAll());
  return Finish(Format("copied {} to {}\n",
                       Counted(copier.copied(), "new receipt"), options.out));
}

}  // namespace

void AddReceiptsCommand(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.AddSubcommand(
      "receipts", "Copy receipts out of PostgreSQL, as files");
  command
      .Add("--db-env", "NAME", options->variable,
           "The variable that holds the URL of the gateways' database")
      .Required();
  command
      .Add("--out", "DIR", options->out,
           "Where to put those that it does not have yet")
      .Required();
  command.AddSwitch(
      "--salts", options->salts,
      "Also the salts, which `reveal` needs and an auditor should not get");
  command.SetFooter(
      "Example:\n  agent-custody receipts --db-env CUSTODY_DB --out receipts");
  command.SetAction([options] { return Run(*options); });
}

}  // namespace custody
