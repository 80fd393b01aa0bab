#include "cli/review.h"

#include <iostream>
#include <utility>

#include "core/approval/ambiguity.h"
#include "core/crypto/encoding.h"
#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/receipt/statement.h"
#include "core/text/unicode.h"
#include "platform/files/files.h"

namespace custody::cli {
namespace {

// The receipt is not verified: the person judges the call, whoever wrote it.
Result<CallUnderReview> CallInReceipt(const std::string& path) {
  ASSIGN_OR_RETURN(const json::Value bundle,
                   ReadJsonFile(RealFileSystem(), path, kMaxBundleBytes));
  const json::Value predicate =
      PeekStatement(bundle["envelope"]).Take("predicate");
  if (!predicate.Has("request")) return Fail("{} is not a receipt", path);
  if (predicate.Has("capture")) {
    return Fail("{} withholds part of the call; use --args instead", path);
  }
  CallUnderReview call{
      .principal = std::string(predicate["principal"]["id"].text()),
      .agent = std::string(predicate["agent"]["id"].text()),
      .tool = std::string(predicate["tool"]["name"].text()),
      .args = predicate["request"]["args"]};
  if (predicate["approval"].Has("fields")) {
    ASSIGN_OR_RETURN(call.fields,
                     FieldMap::FromJson(predicate["approval"]["fields"]));
  }
  return call;
}

std::string Describe(const CallUnderReview& call) {
  std::string text;
  const auto row = [&](std::string_view label, std::string_view value) {
    text += Format("  {:<12} {}\n", label, Printable(value));
  };
  row("principal", json::Quote(call.principal));
  row("agent", json::Quote(call.agent));
  row("tool", json::Quote(call.tool));
  for (const std::string_view field : kActionFields) {
    if (const json::Value* value =
            call.args.members().Find(call.fields.ArgumentFor(field))) {
      row(field, field == "amount" ? Format("{} (in minor units)",
                                            value->safe_integer().value_or(0))
                                   : json::Compact(*value));
    }
  }
  return Format("{}\nAll of its arguments:\n\n{}\n", text,
                PrintableLines(json::Pretty(call.args)));
}

}  // namespace

Result<CallBinding> CallUnderReview::Bind() const {
  const auto binding = RefuseAmbiguousForApproval(args, fields).and_then([&] {
    return CallBinding::Of(
        {.principal = principal, .agent = agent, .tool = tool, .args = args},
        fields);
  });
  return InContext("this call cannot be approved", binding);
}

Flag ReviewFlags::AddTo(Command& command) {
  command.Add("--key", "KEY", key_file, "Your private approver key").Required();
  const Flag receipt =
      command.Add("--receipt", "FILE", receipt_file,
                  "Take the call from the receipt of its refusal");
  const Flag inline_args =
      command.Add("--args", "JSON", args, "The call's complete arguments")
          .Excludes(receipt);
  command.Add("--args-file", "FILE", args_file, "The same, from a file")
      .Excludes(receipt)
      .Excludes(inline_args);
  command
      .Add("--field", "FIELD=ARGUMENT", fields,
           "As in the rule's \"fields\", such as beneficiary=customer_id")
      .Excludes(receipt);
  command.AddSwitch("--yes", yes, "Sign without asking");
  return receipt;
}

Result<CallUnderReview> ReviewFlags::Complete(CallUnderReview call) const {
  if (receipt_file) return CallInReceipt(*receipt_file);
  if (!args && !args_file) {
    return Fail(
        "give the call that you are signing, with --receipt, --args or "
        "--args-file");
  }
  ASSIGN_OR_RETURN(call.args, args ? InContext("--args", json::Parse(*args))
                                   : ReadJsonFile(RealFileSystem(), args_file.value()));
  for (const std::string_view entry : fields) {
    const size_t equals = std::min(entry.find('='), entry.size());
    RETURN_IF_ERROR(InContext(
        "--field",
        call.fields.Map(entry.substr(0, equals),
                        entry.substr(std::min(equals + 1, entry.size())))));
  }
  return call;
}

Status ReviewFlags::Confirm(const CallUnderReview& call,
                            std::string_view terms) const {
  WriteStderr(
      Format("Your signature lets this exact call run once:\n\n{}\n{}\n",
             Describe(call), terms));
  if (yes) return {};
  WriteStderr("Sign it? [y/N] ");
  std::string answer;
  if (!(std::getline(std::cin, answer))) {
    WriteStderr("\n");
    return Fail(
        "not signed: there was no answer; to sign without a terminal, add "
        "--yes");
  }
  answer = AsciiLower(answer.substr(0, answer.find_last_not_of(" \r") + 1));
  if (answer != "y" && answer != "yes") return Fail("not signed");
  return {};
}

}  // namespace custody::cli
