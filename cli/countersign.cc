#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/common.h"
#include "cli/review.h"
#include "core/text/plural.h"
#include "core/text/unicode.h"
#include "platform/clock/clock.h"
#include "platform/files/evidence_files.h"

namespace custody::cli {
namespace {

struct Options {
  std::string approval_file;
  ReviewFlags review;
  std::optional<std::string> out;
};

std::string Terms(const ApprovalStatement& statement,
                  const Envelope& envelope) {
  std::vector<std::string_view> signers;
  signers.reserve(envelope.signatures.size());
  for (const Signature& signature : envelope.signatures) {
    signers.push_back(ShortId(signature.keyid));
  }
  return Format(
      "It is valid from {} until {}.\nIt claims a signature by key {}, which "
      "the gateway will check.",
      FormatInstant(statement.issued_at), FormatInstant(statement.expires_at),
      Printable(Join(signers, ", ")));
}

Result<int> Run(const Options& options) {
  FileSystem& files = RealFileSystem();
  ASSIGN_OR_RETURN(const PrivateKey key,
                   LoadPrivateKey(files, options.review.key_file));
  ASSIGN_OR_RETURN(Envelope envelope,
                   LoadEnvelope(files, options.approval_file));
  ASSIGN_OR_RETURN(const ApprovalStatement statement,
                   InContext(options.approval_file,
                             ApprovalStatement::FromEnvelope(envelope)));
  KeySet own;
  own.Add(key.public_key());
  if (!TrustedSignatures(envelope, own).empty()) {
    return Fail(
        "this key has signed the approval already; a second person must use "
        "their own");
  }
  if (SystemClock().Now() >= statement.expires_at) {
    return Fail(
        "the approval expired at {}; start again with `agent-custody approve`",
        FormatInstant(statement.expires_at));
  }

  const CallBinding& signed_call = statement.call;
  ASSIGN_OR_RETURN(const CallUnderReview call,
                   options.review.Complete({.principal = signed_call.principal,
                                            .agent = signed_call.agent,
                                            .tool = signed_call.tool}));
  ASSIGN_OR_RETURN(const CallBinding shown_call, call.Bind());
  if (const Status same = signed_call.Matches(shown_call); !same) {
    return Fail(
        "not signed: {}; give the same arguments and --field as the first "
        "signer",
        same.error().message);
  }
  RETURN_IF_ERROR(call.Confirm(Terms(statement, envelope), options.review.yes));

  Countersign(envelope, key);
  const std::string out = options.out.value_or(options.approval_file);
  RETURN_IF_ERROR(WriteEnvelope(out, envelope));
  return Finish(Format("wrote {}: approval {}, with {}\n", out, statement.id,
                       Counted(envelope.signatures.size(), "signature")));
}

}  // namespace

void AddCountersign(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.AddSubcommand(
      "countersign", "Review an approved call and add your signature");
  command
      .Add("approval", "FILE", options->approval_file,
           "The approval that `approve` wrote")
      .Required();
  options->review.AddTo(command);
  command.Add("--out", "FILE", options->out,
              "Where to write the result (default: in place)");
  command.SetFooter(
      "An approval holds only a digest of the arguments, so give the call as "
      "well.\n"
      "It is signed only if the two match.\n\n"
      "Example:\n"
      "  agent-custody countersign approval.json --key second-approver.key \\\n"
      "    --receipt receipts/ID.json");
  command.SetAction([options] { return Run(*options); });
}

}  // namespace custody::cli
