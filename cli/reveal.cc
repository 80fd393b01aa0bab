#include <memory>
#include <ranges>

#include "cli/commands.h"
#include "cli/common.h"
#include "client/receipts.h"
#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/receipt/statement.h"
#include "core/text/unicode.h"
#include "core/text/utf8.h"
#include "platform/files/files.h"
#include "platform/flags/trust_flags.h"

namespace custody::cli {
namespace {

struct Options {
  std::string bundle_file;
  TrustFlags trust;
  std::optional<std::string> out;
  bool include_salts = false;
};

std::string ShowPaths(const std::vector<Path>& paths) {
  return Join(paths | std::views::transform(DisplayPath), ", ");
}

std::string Notes(const Options& options, const Revelation& shown) {
  std::string notes;
  const std::string salts_file = SaltsFileBeside(
      options.bundle_file, shown.disclosure["receiptId"].text());
  if (!shown.digest_only.empty()) {
    notes += Format(
        "Not revealed, withheld without a value: {}; only the party that holds "
        "them can disclose them; ",
        ShowPaths(shown.digest_only));
    notes +=
        !options.include_salts
            ? Format(
                  "--include-salts writes their salts from {} for the "
                  "holder to complete.\n",
                  salts_file)
        : shown.salts_added > 0
            ? "their salts are written, for the holder to add each value.\n"
            : Format("{} holds no salt for them.\n", salts_file);
  }
  for (const auto& [keyid, paths] : shown.under_other_keys) {
    notes += Format("Encrypted under key {}…, not the one given: {}.\n",
                    ShortId(keyid), ShowPaths(paths));
  }
  if (shown.opened == 0 && notes.empty()) {
    notes = "The receipt withholds nothing.\n";
  }
  return PrintableLines(notes);
}

Status WriteDisclosure(const std::string& path, const json::Value& disclosure) {
  FileSystem& files = RealFileSystem();
  if (files.KindOf(path).value_or(FileKind::kRegular) != FileKind::kRegular) {
    return Fail(
        "--out {} is a symbolic link or not a regular file; choose another",
        path);
  }
  // A slip such as `--out gateway.key` must not cost the key, or a receipt.
  const std::string old = ReadFile(files, path, kMaxBundleBytes).value_or("");
  const json::Value as_json =
      json::Parse(WithoutByteOrderMark(old)).value_or(nullptr);
  if (old.contains("-----BEGIN ")
          ? !as_json.Has("receiptId")
          : !as_json.members().empty() &&
                (!as_json.Has("receiptId") || as_json.Has("salts"))) {
    return Fail(
        "{} exists and holds something else; remove it or choose another --out",
        path);
  }
  ASSIGN_OR_RETURN(Draft draft, Draft::Create(files, path, Access::kOwnerOnly));
  return std::move(draft).Replace(path, json::Pretty(disclosure) + "\n");
}

Result<int> Run(Options& options) {
  RETURN_IF_ERROR(options.trust.Complete());
  // A trust file may name more than this command needs.
  const auto capture_key = options.trust.capture_key_variable;
  options.trust.ForgetSecrets();
  options.trust.capture_key_variable = capture_key;
  options.trust.log_file.reset();
  ASSIGN_OR_RETURN(const Trust trust, options.trust.Load());
  if (!trust.capture_key && !options.include_salts) {
    return Fail("give --capture-key-env, or --include-salts for salts alone");
  }
  ASSIGN_OR_RETURN(const Revelation shown,
                   InContext("reveal", RevealFile(trust, options.bundle_file,
                                                  options.include_salts)));
  if (trust.capture_key && shown.opened == 0 &&
      !shown.under_other_keys.empty()) {
    return Fail(
        "reveal: nothing revealed; the values are encrypted under key {}…, not "
        "the one given",
        ShortId(shown.under_other_keys.begin()->first));
  }
  if (!options.out) {
    WriteStderr(Notes(options, shown));
    return Finish(ShowJson(shown.disclosure));
  }
  RETURN_IF_ERROR(WriteDisclosure(*options.out, shown.disclosure));
  return Finish(
      Printable(Format("disclosure for receipt {0} written to {1}; verify "
                       "it with --disclose {1}.",
                       shown.disclosure["receiptId"].text(), *options.out)) +
      "\n" + Notes(options, shown));
}

}  // namespace

void AddReveal(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.AddSubcommand(
      "reveal", "Decrypt what a receipt withholds, as a disclosure for verify");
  command.Add("receipt", "FILE", options->bundle_file, "A receipt file")
      .Required();
  options->trust.AddIssuersTo(command);
  options->trust.AddCaptureKeyTo(command);
  command.Add(
      "--out", "FILE", options->out,
      "Where to write it, for its owner only (default: standard output)");
  command.AddSwitch("--include-salts", options->include_salts,
                    "Add the salt of each value that the key cannot open, for "
                    "its holder to complete");
  command.SetFooter(
      "Example:\n"
      "  agent-custody reveal receipts/ID.json --issuer-key gateway.pub \\\n"
      "    --capture-key-env CAPTURE_KEY --out disclosure.json");
  command.SetAction([options] { return Run(*options); });
}

}  // namespace custody::cli
