// `agent-custody fsck`.

#include <memory>

#include "core/text/plural.h"
#include "core/text/unicode.h"
#include "services/gateway/commands/commands.h"
#include "services/gateway/fsck/load.h"

namespace custody {
namespace {

constexpr int kOnlyPending = 3;

struct Options {
  FsckFiles files;
  bool json = false;
};

std::string_view SeverityOf(const Finding& finding) {
  return finding.is_damage ? "damage" : "pending";
}

json::Value ToJson(const FsckReport& report) {
  json::Array findings;
  for (const Finding& finding : report.findings) {
    json::Object entry = json::Object()
                             .Set("severity", SeverityOf(finding))
                             .Set("kind", finding.kind);
    if (!finding.receipt_id.empty()) entry.Set("receiptId", finding.receipt_id);
    findings.emplace_back(std::move(entry).Set("detail", finding.detail));
  }
  return json::Object()
      .Set("ok", report.findings.empty())
      .Set("counts", json::Object()
                         .Set("receipts", report.receipts)
                         .Set("authorizations", report.authorizations)
                         .Set("leaves", report.leaves)
                         .Set("markers", report.markers)
                         .Set("journals", report.journals))
      .Set("findings", std::move(findings));
}

std::string ToText(const FsckReport& report) {
  std::string text;
  for (const Finding& finding : report.findings) {
    text += Printable(Format(
                "{:<7}  {}  {}{}", SeverityOf(finding), finding.kind,
                finding.receipt_id.empty() ? "" : finding.receipt_id + ": ",
                finding.detail)) +
            "\n";
  }
  return text +
         Format("{}, {}, {}, {}, {}\nRESULT: {}\n",
                Counted(report.receipts, "receipt"),
                Counted(report.authorizations, "authorization"),
                Counted(report.leaves, "leaf", "leaves"),
                Counted(report.markers, "marker"),
                Counted(report.journals, "journal"),
                report.has_damage()
                    ? "DAMAGED; no crash explains this, so it is tampering "
                      "or a store that was lost or restored"
                : report.findings.empty()
                    ? "CLEAN"
                    : "PENDING; a gateway with this key repairs this when "
                      "it runs");
}

Result<int> Run(const Options& options) {
  ProcessRuntime process;
  ASSIGN_OR_RETURN(const FsckInput input,
                   LoadFsckInput(process.get(), options.files));
  ASSIGN_OR_RETURN(const FsckReport report, Fsck(process.get(), input));
  const int code = report.has_damage() ? 1 : kOnlyPending;
  return Finish(options.json ? ShowJson(ToJson(report)) : ToText(report),
                report.findings.empty() ? 0 : code);
}

}  // namespace

void AddFsckCommand(Command& program) {
  const auto options = std::make_shared<Options>();
  FsckFiles& files = options->files;
  Command command = program.AddSubcommand(
      "fsck", "Check that markers, journals, receipts and the log agree");
  AddConfigFlag(command, files.config);
  command.Add("--log", "FILE", files.log,
              "A copy of the log, if that is a service");
  command.Add("--approvals", "FILE", files.approvals,
              "The config of custody-approvals, if approvals are a service");
  command.Add("--head", "FILE", files.heads,
              "A tree head, receipt or checkpoint that was kept elsewhere; may "
              "be repeated");
  command.Add("--issuer-key", "PUB", files.issuer_keys,
              "A key that the gateway has or had; may be repeated");
  command.Add("--log-key", "PUB", files.log_keys, "The same for the log");
  command.AddSwitch(
      "--shared", files.shared,
      "Gateways with other receipts use the same log or spent store");
  command.AddSwitch("--json", options->json, "Print {ok, counts, findings}");
  command.SetFooter(
      "It changes nothing, and is for stores at rest. It exits with 0 if they\n"
      "agree, 3 if it finds only what a crash leaves, and 1 otherwise.\n\n"
      "Example:\n  agent-custody fsck --config custody/gateway.json --head "
      "checkpoint.json");
  command.SetAction([options] { return Run(*options); });
}

}  // namespace custody
