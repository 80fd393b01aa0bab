#include "cli/review.h"

#include <utility>

#include "core/crypto/encoding.h"
#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/receipt/statement.h"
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

}  // namespace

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
  auto given = args ? InContext("--args", json::Parse(*args))
                    : ReadJsonFile(RealFileSystem(), args_file.value());
  ASSIGN_OR_RETURN(call.args, std::move(given));
  for (const std::string_view entry : fields) {
    const size_t equals = std::min(entry.find('='), entry.size());
    RETURN_IF_ERROR(InContext(
        "--field",
        call.fields.Map(entry.substr(0, equals),
                        entry.substr(std::min(equals + 1, entry.size())))));
  }
  return call;
}

}  // namespace custody::cli
