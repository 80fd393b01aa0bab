#include "platform/terminal/review.h"

#include <iostream>

#include "core/approval/ambiguity.h"
#include "core/approval/money.h"
#include "core/json/write.h"
#include "core/text/unicode.h"
#include "platform/flags/command.h"

namespace custody {

Result<CallBinding> CallUnderReview::Bind() const {
  const auto binding = RefuseAmbiguousForApproval(args, fields).and_then([&] {
    return CallBinding::Of(
        {.principal = principal, .agent = agent, .tool = tool, .args = args},
        fields);
  });
  return InContext("this call cannot be approved", binding);
}

std::string CallUnderReview::Describe() const {
  std::string text;
  const auto row = [&](std::string_view label, std::string_view value) {
    text += Format("  {:<12} {}\n", label, Printable(value));
  };
  row("principal", json::Quote(principal));
  row("agent", json::Quote(agent));
  row("tool", json::Quote(tool));
  if (args.is_null()) return text;
  if (const auto amount = args[fields.ArgumentFor("amount")].safe_integer()) {
    row("amount",
        FormatMoney(*amount, args[fields.ArgumentFor("currency")].text()));
  }
  if (const std::string_view payee = fields.ArgumentFor("beneficiary");
      args.Has(payee)) {
    row("beneficiary", json::Compact(args[payee]));
  }
  return Format("{}\nAll of its arguments:\n\n{}", text, ShowJson(args));
}

Status CallUnderReview::Confirm(std::string_view terms, bool assume_yes) const {
  WriteStderr(
      Format("Your signature lets this exact call run once:\n\n{}\n{}\n",
             Describe(), PrintableLines(terms)));
  if (assume_yes) return {};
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

}  // namespace custody
