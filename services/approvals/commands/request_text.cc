#include "services/approvals/commands/request_text.h"

#include <ranges>

#include "core/approval/money.h"
#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/text/unicode.h"

namespace custody {
namespace {

constexpr std::string_view kRow = "{:<32}  {:<8}  {:<6}  {:<11}  {}";

bool IsOpen(const json::Value& view) {
  return view["status"].text() == "pending" ||
         view["status"].text() == "approved";
}

std::string TimeLeft(const json::Value& view, Instant now) {
  const int64_t left =
      std::chrono::ceil<std::chrono::seconds>(
          ParseInstant(view["expiresAt"].text()).value_or(now) - now)
          .count();
  if (left >= 3600) return Format("{} h {} min", left / 3600, left % 3600 / 60);
  return left >= 60 ? Format("{} min {} s", left / 60, left % 60)
                    : Format("{} s", left);
}

std::string Who(const json::Value& person) {
  return Format("{} ({})", person["name"].text(),
                ShortId(person["keyid"].text()));
}

std::string DescribeRun(const json::Value& run) {
  const std::string_view status = run["status"].text();
  return Format("{} at {}, receipt {}",
                status == "executed"   ? "ran"
                : status == "failed"   ? "ran, and the tool reported an error,"
                : status == "withheld" ? "was not sent"
                                       : "may have run",
                run["at"].text(), run["receiptId"].text());
}

}  // namespace

Result<CallUnderReview> CallIn(const json::Value& view) {
  CallUnderReview call{.principal = std::string(view["principal"].text()),
                       .agent = std::string(view["agent"].text()),
                       .tool = std::string(view["tool"].text())};
  ASSIGN_OR_RETURN(call.fields, InContext("the request's fields",
                                          FieldMap::FromJson(view["fields"])));
  if (view.Has("args")) {
    ASSIGN_OR_RETURN(call.args, InContext("the request's arguments",
                                          json::Parse(view["args"].text())));
  }
  return call;
}

std::string RequestHeading() {
  return Format(kRow, "REQUEST", "STATUS", "SIGNED", "LEFT", "CALL") + "\n";
}

std::string RequestRow(const json::Value& view, Instant now) {
  std::string call = Format("{} by {}", json::Compact(view["tool"]),
                            json::Compact(view["agent"]));
  if (const auto amount = view["amount"].safe_integer()) {
    call += ", " + FormatMoney(*amount, view["currency"].text());
  }
  if (!view["ranBefore"].items().empty()) call += " (REPEAT)";
  if (view.Has("outcome")) call += ": " + DescribeRun(view["outcome"]);
  return Printable(Format(kRow, view["requestId"].text(), view["status"].text(),
                          Format("{}/{}", view["signers"].items().size(),
                                 json::Compact(view["requiredApprovers"])),
                          IsOpen(view) ? TimeLeft(view, now) : "-", call)) +
         "\n";
}

std::string DescribeStanding(const json::Value& view, Instant now) {
  std::string text;
  const auto row = [&](std::string_view label, std::string_view value) {
    text += Format("  {:<12} {}\n", label, Printable(value));
  };
  const json::Array& signers = view["signers"].items();
  row("request", view["requestId"].text());
  row("status", view["status"].text());
  row("signed", Format("{} of {}{}{}", signers.size(),
                       json::Compact(view["requiredApprovers"]),
                       signers.empty() ? "" : ": ",
                       Join(signers | std::views::transform(Who), ", ")));
  if (IsOpen(view)) row("time left", TimeLeft(view, now));
  if (const json::Value& denial = view["denial"]; !denial.is_null()) {
    row("denied by",
        Format("{}: {}", Who(denial), json::Compact(denial["reason"])));
  }
  if (view.Has("outcome")) row("outcome", DescribeRun(view["outcome"]));
  for (const json::Value& run : view["ranBefore"].items()) {
    row("WARNING", "the same call " + DescribeRun(run));
  }
  return text;
}

}  // namespace custody
