#include "core/verify/audit.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/common.h"
#include "cli/monitor_flags.h"
#include "cli/trust.h"
#include "client/log_client.h"
#include "core/merkle/tree.h"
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

std::optional<uint64_t> SizeOf(const std::optional<Envelope>& envelope) {
  if (!envelope) return std::nullopt;
  const auto head = TreeHead::FromEnvelope(*envelope);
  if (!head) return std::nullopt;
  return head->tree.size;
}

struct Proofs {
  std::vector<Hash> to_newer;
  std::vector<Hash> to_witnessed;
};

// From the log copy if there is one, and otherwise from the log. The copy may
// be a pipe, so one pass serves both.
Result<Proofs> Prove(const TrustFlags& flags, const Envelope& older,
                     const Envelope& newer,
                     const std::optional<Envelope>& witnessed) {
  const auto first = SizeOf(older);
  const auto second = SizeOf(newer);
  const auto third = SizeOf(witnessed);
  SparseTree copy({first.value_or(0), second.value_or(0), third.value_or(0)});
  if (flags.log_file) {
    RETURN_IF_ERROR(ReadLogCopy(RealFileSystem(), *flags.log_file,
                                [&](const Hash& leaf) { copy.Append(leaf); }));
  }
  const auto between =
      [&](std::optional<uint64_t> a,
          std::optional<uint64_t> b) -> Result<std::vector<Hash>> {
    if (!a || !b) return std::vector<Hash>();
    const auto [smaller, larger] = std::minmax(*a, *b);
    if (flags.log_file) {
      return InContext(*flags.log_file,
                       Prover(copy).Consistency(smaller, larger));
    }
    return FetchConsistency(Url::Parse(flags.log_url.value()).value(), smaller,
                            larger);
  };
  Proofs proofs;
  ASSIGN_OR_RETURN(proofs.to_newer, between(first, second));
  ASSIGN_OR_RETURN(proofs.to_witnessed, between(second, third));
  return proofs;
}

// All but the proof.
Result<Witnessing> LoadWitnessing(const Options& options,
                                  const Envelope& newer) {
  const TrustFlags& flags = options.trust;
  Witnessing witnessing;
  ASSIGN_OR_RETURN(witnessing.keys, LoadPublicKeys<WitnessKeys>(
                                        RealFileSystem(), flags.witness_keys));
  ASSIGN_OR_RETURN(const auto url,
                   ReadUrl("--witness-url", options.witness_url));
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
  return witnessing;
}

Result<int> Run(Options& options) {
  RETURN_IF_ERROR(options.trust.ReadTrustFile());
  if (!options.trust.log_file && !options.trust.log_url) {
    return Fail("--log or --log-url is required, to get the proof from");
  }
  TrustFlags keys = options.trust;
  keys.ForgetSecrets();
  keys.log_file.reset();  // LoadTrust would keep the whole tree.
  ASSIGN_OR_RETURN(const Trust trust, LoadTrust(keys));
  if (trust.HeadKeys().keys().empty()) {
    return Fail(
        "give the key that signs the heads, with --issuer-key or --log-key");
  }
  ASSIGN_OR_RETURN(const Envelope older, LoadHead(options.older_file));
  ASSIGN_OR_RETURN(const Envelope newer, LoadHead(options.newer_file));
  ASSIGN_OR_RETURN(Witnessing witnessing, LoadWitnessing(options, newer));
  ASSIGN_OR_RETURN(const Proofs proofs,
                   Prove(options.trust, older, newer, witnessing.later_head));
  witnessing.proof = proofs.to_witnessed;
  ASSIGN_OR_RETURN(const Audit audit, AuditHeads(older, newer, proofs.to_newer,
                                                 trust, witnessing));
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
