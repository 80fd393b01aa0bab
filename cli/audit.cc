#include "core/verify/audit.h"

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/common.h"
#include "cli/trust.h"
#include "client/log_client.h"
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

  TrustFlags trust;
  std::optional<std::string> witness_url;
  std::optional<std::string> witnessed_file;
  bool json = false;
};

// A bundle has its head as `treeHead`, and a checkpoint as `envelope`.
Result<Envelope> LoadHead(const std::string& path) {
  ASSIGN_OR_RETURN(const json::Value file,
                   ReadJsonFile(RealFileSystem(), path, kMaxBundleBytes));
  auto head =
      Envelope::FromJson(file[file.Has("treeHead") ? "treeHead" : "envelope"]);
  // A `treeHead` of another type is for the audit to fail.
  if (head && (file.Has("treeHead") || TreeHead::FromEnvelope(*head))) {
    return head;
  }
  return Fail("{} holds no tree head; give a receipt or a checkpoint", path);
}

// From the log copy if there is one, and otherwise from the log.
Result<std::vector<Hash>> ProveBetween(const TrustFlags& flags,
                                       const Trust& trust, const Envelope& a,
                                       const Envelope& b) {
  const auto first = TreeHead::FromEnvelope(a);
  const auto second = TreeHead::FromEnvelope(b);
  if (!first || !second) return std::vector<Hash>();
  const auto [smaller, larger] =
      std::minmax(first->tree.size, second->tree.size);
  if (!trust.log_copy) {
    return FetchConsistency(Url::Parse(flags.log_url.value()).value(), smaller,
                            larger);
  }
  if (!*trust.log_copy) return std::unexpected(trust.log_copy->error());
  return InContext(flags.log_file.value(),
                   Prover(**trust.log_copy).Consistency(smaller, larger));
}

Result<Witnessing> LoadWitnessing(const Options& options, const Trust& trust,
                                  const Envelope& newer) {
  const TrustFlags& flags = options.trust;
  Witnessing witnessing;
  ASSIGN_OR_RETURN(witnessing.keys, LoadPublicKeys<WitnessKeys>(
                                        RealFileSystem(), flags.witness_keys));
  std::optional<Url> url;
  if (options.witness_url) {
    ASSIGN_OR_RETURN(
        url, InContext("--witness-url", Url::Parse(*options.witness_url)));
  }
  if (url && flags.witness_keys.empty()) {
    RETURN_IF_ERROR(
        CheckKeySource("--witness-url", *url, "give --witness-key"));
    ASSIGN_OR_RETURN(witnessing.keys,
                     FetchWitnessKeys(*url).transform([](KeySet keys) {
                       return WitnessKeys{std::move(keys)};
                     }));
  }
  if (options.witnessed_file && witnessing.keys.keys().empty()) {
    return Fail("--witnessed needs the witness's key; give --witness-key");
  }
  if (!TrustedSignatures(newer, witnessing.keys).empty()) return witnessing;
  if (options.witnessed_file) {
    ASSIGN_OR_RETURN(witnessing.later_head, LoadHead(*options.witnessed_file));
  } else if (url) {
    const Url log = Url::Parse(flags.log_url.value_or("")).value_or(Url());
    ASSIGN_OR_RETURN(witnessing.later_head,
                     FetchWitnessedHead(*url, TenantOf(log)));
  }
  if (witnessing.later_head) {
    ASSIGN_OR_RETURN(witnessing.proof,
                     ProveBetween(flags, trust, newer, *witnessing.later_head));
  }
  return witnessing;
}

Result<int> Run(Options& options) {
  RETURN_IF_ERROR(options.trust.ReadTrustFile());
  if (!options.trust.log_file && !options.trust.log_url) {
    return Fail("--log or --log-url is required, to get the proof from");
  }
  options.trust.ForgetSecrets();
  ASSIGN_OR_RETURN(const Trust trust, LoadTrust(options.trust));
  if (trust.HeadKeys().keys().empty()) {
    return Fail(
        "give the key that signs the heads, with --issuer-key or --log-key");
  }
  ASSIGN_OR_RETURN(const Envelope older, LoadHead(options.older_file));
  ASSIGN_OR_RETURN(const Envelope newer, LoadHead(options.newer_file));
  ASSIGN_OR_RETURN(const auto proof,
                   ProveBetween(options.trust, trust, older, newer));
  ASSIGN_OR_RETURN(const Witnessing witnessing,
                   LoadWitnessing(options, trust, newer));
  ASSIGN_OR_RETURN(const Audit audit,
                   AuditHeads(older, newer, proof, trust, witnessing));
  PrintNotes(trust);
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
  options->trust.AddIssuersTo(command);
  options->trust.AddLogTo(command);
  command.Add("--witness-key", "PUB", options->trust.witness_keys,
              "A witness that must have seen the later head");
  command.Add("--witness-url", "URL", options->witness_url,
              "Where a witness publishes its latest head and, unless "
              "--witness-key is given, its key");
  command.Add("--witnessed", "FILE", options->witnessed_file,
              "A witness's record of a head that extends the later one");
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
