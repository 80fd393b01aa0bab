#include "core/verify/audit.h"

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/common.h"
#include "core/merkle/tree_head.h"
#include "core/receipt/statement.h"
#include "core/verify/text_report.h"
#include "platform/files/evidence_files.h"
#include "platform/files/files.h"
#include "platform/flags/trust_flags.h"

namespace custody::cli {
namespace {

struct Options {
  std::string older_file;
  std::string newer_file;
  std::string log_file;
  TrustFlags trust;
  std::vector<std::string> witness_keys;
  bool json = false;
};

// A bundle has its head as `treeHead`, and a checkpoint as `envelope`.
Result<Envelope> LoadHead(const std::string& path) {
  ASSIGN_OR_RETURN(const json::Value file,
                   ReadJsonFile(RealFileSystem(), path, kMaxBundleBytes));
  auto head =
      Envelope::FromJson(file[file.Has("treeHead") ? "treeHead" : "envelope"]);
  if (head && TreeHead::FromEnvelope(*head)) return head;
  return Fail("{} holds no tree head; give a receipt or a checkpoint", path);
}

Result<int> Run(const Options& options) {
  FileSystem& files = RealFileSystem();
  ASSIGN_OR_RETURN(const Trust trust, options.trust.Load());
  if (trust.HeadKeys().keys().empty()) {
    return Fail(
        "give the key that signs the heads, with --issuer-key or --log-key");
  }
  ASSIGN_OR_RETURN(const auto witnesses,
                   LoadPublicKeys<WitnessKeys>(files, options.witness_keys));
  ASSIGN_OR_RETURN(const Envelope older, LoadHead(options.older_file));
  ASSIGN_OR_RETURN(const Envelope newer, LoadHead(options.newer_file));
  ASSIGN_OR_RETURN(const MemoryTree copy, LoadLogCopy(files, options.log_file));
  const auto [smaller, larger] =
      std::minmax({TreeHead::FromEnvelope(older).value().tree.size,
                   TreeHead::FromEnvelope(newer).value().tree.size});
  ASSIGN_OR_RETURN(
      const auto proof,
      InContext(options.log_file, Prover(copy).Consistency(smaller, larger)));

  ASSIGN_OR_RETURN(const Audit audit,
                   AuditHeads(older, newer, proof, trust, witnesses));
  const bool ok = audit.report.ok();
  return Finish(
      options.json
          ? ShowJson(audit.ToJson())
          : Format("{}\nRESULT: {}\n", FormatChecks(audit.report),
                   ok ? "NEWER LOG EXTENDS OLDER LOG" : "NOT CONSISTENT"),
      ok ? 0 : 1);
}

}  // namespace

void AddAudit(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.AddSubcommand(
      "audit",
      "Check that nothing in the log was rewritten between two receipts");
  command
      .Add("--older", "FILE", options->older_file,
           "The earlier receipt or checkpoint")
      .Required();
  command.Add("--newer", "FILE", options->newer_file, "The later one")
      .Required();
  command
      .Add("--log", "FILE", options->log_file,
           "A copy of the log, to make the proof from")
      .Required();
  options->trust.AddHeadKeysTo(command);
  command.Add("--witness-key", "PUB", options->witness_keys,
              "A witness that must have countersigned the later head");
  command.AddSwitch("--json", options->json,
                    "Print {ok, checks, older, newer}");
  command.SetFooter(
      "Exits with 0 only if every check passes.\n\n"
      "Example:\n"
      "  agent-custody audit --older receipts/A.json --newer receipts/B.json "
      "\\\n"
      "    --log log.jsonl --issuer-key gateway.pub");
  command.SetAction([options] { return Run(*options); });
}

}  // namespace custody::cli
