#include "core/verify/text_report.h"

#include <algorithm>
#include <vector>

#include "core/capture/commitment.h"
#include "core/crypto/public_key.h"
#include "core/json/write.h"
#include "core/text/plural.h"
#include "core/text/unicode.h"

namespace custody {
namespace {

// Not for what an agent or a tool chose, which may only look like a commitment.
std::string Show(const json::Value& value, std::string_view if_null = "null") {
  if (value.is_null()) return std::string(if_null);
  if (IsCommitment(value)) return "(withheld under the capture rule)";
  return json::Display(value);
}

std::string ShowList(const json::Value& list, std::string_view separator) {
  const auto strings = list.strings();
  return strings ? Join(*strings, separator) : Show(list);
}

std::string IssuerLine(const json::Value& issuer) {
  std::string line = "ISSUER: " + Show(issuer["kind"]);
  if (issuer.Has("framework")) {
    line += Format(" ({})", Show(issuer["framework"]));
  }
  if (issuer["strict"].boolean() == true) line += ", strict mode";
  return line + (issuer["kind"].text() == "gateway"
                     ? ", which stood between the agent and the tool and saw "
                       "the call itself"
                     : ", which ran inside the agent's process, so this is "
                       "the agent's own account");
}

std::string ShowPolicy(const json::Value& policy) {
  if (policy.is_null()) return "(none evaluated)";
  return Format(
      "{}{} [{}] policy {}", policy["decision"].text(),
      policy["enforced"].boolean() == false ? " (observe mode, not enforced)"
                                            : "",
      ShowList(policy["reasons"], ","), ShortId(policy["policyDigest"].text()));
}

std::string ShowAuthorization(const Report& report, const json::Value& bundle) {
  const bool failed =
      std::ranges::any_of(report.checks, [](const Check& check) {
        return !check.ok && check.name.starts_with("authorization ");
      });
  if (failed) return "carried, but its checks FAILED";
  return Format(
      "committed to the log as leaf {}, before the call was forwarded",
      Show(bundle["inclusion"]["leafIndex"]));
}

std::string ShowApproval(const json::Value& approval) {
  std::string text =
      Format("{}; {} required", approval["status"].text(),
             Counted(approval["requiredApprovers"].safe_integer().value_or(0),
                     "approver"));
  if (approval.Has("consumedAt")) {
    text += "; consumed " + Show(approval["consumedAt"]);
  }
  if (approval.Has("reason")) text += "; " + Show(approval["reason"]);
  return text;
}

std::string ShowExecution(const json::Value& execution) {
  std::string text = Show(execution["status"]);
  for (const std::string_view cause : {"reason", "error"}) {
    if (execution.Has(cause)) text += ": " + Show(execution[cause]);
  }
  return text;
}

void AddFieldTable(const Report& report, std::vector<std::string>& lines) {
  const json::Value& predicate = report.statement["predicate"];
  const auto row = [&](std::string_view field, const json::Value& part,
                       std::string_view value) {
    lines.push_back(Format("{:<15} {:<11} {}", field,
                           Show(part["provenance"], "-"), value));
  };
  const auto part_row = [&](std::string_view name, std::string_view value) {
    row(name, predicate[name], value);
  };
  lines.emplace_back("field           provenance  value");
  part_row("principal", Show(predicate["principal"]["id"], "(none)"));
  part_row("agent", Show(predicate["agent"]["id"]));
  if (const json::Value& session = predicate["session"];
      !session["id"].is_null() || !session["toolUseId"].is_null()) {
    part_row("session", Format("{} / {}", Show(session["id"], "-"),
                               Show(session["toolUseId"], "-")));
  }
  part_row("model", Show(predicate["model"]["id"], "(none supplied)"));
  part_row("tool", Show(predicate["tool"]["name"]));
  row("args", predicate["request"],
      json::Display(predicate["request"]["args"]));
  for (const auto& [name, fact] : predicate["facts"].members()) {
    row("fact." + name, fact, json::Display(fact["value"]));
  }
  part_row("policy", ShowPolicy(predicate["policy"]));
  if (predicate.Has("consumed")) {
    const std::string ids = ShowList(predicate["consumed"]["factIds"], ", ");
    part_row("consumed",
             ids.empty() ? "(no facts shown before this call)" : ids);
  }
  if (predicate.Has("authorization")) {
    row("authorization", predicate["execution"],
        ShowAuthorization(report, predicate["authorization"]));
  }
  if (predicate.Has("approval")) {
    part_row("approval", ShowApproval(predicate["approval"]));
  }
  const auto passed = [&](std::string_view name) {
    return std::ranges::any_of(report.checks, [&](const Check& check) {
      return check.ok && check.name == name;
    });
  };
  const json::Value& execution = predicate["execution"];
  if (passed(kUpstreamKeyCheck) || passed(kProviderSecretCheck)) {
    const char* provenance =
        passed(kUpstreamKeyCheck) ? "attested" : "attested (shared secret)";
    row("execution", json::Object().Set("provenance", provenance),
        ShowExecution(execution) + " (signed by the upstream)");
  } else {
    part_row("execution", ShowExecution(execution) +
                              (execution.Has("upstream")
                                   ? " (upstream signature not verified)"
                                   : ""));
  }
}

}  // namespace

std::string FormatChecks(const Report& report) {
  std::string text;
  for (const Check& check : report.checks) {
    const std::string detail =
        check.detail.empty() ? "" : Format("  ({})", check.detail);
    text += Printable(Format("{}  {}{}", check.ok ? "PASS" : "FAIL", check.name,
                             detail)) +
            "\n";
  }
  return text;
}

std::string FormatReport(const Report& report) {
  std::vector<std::string> lines;
  lines.emplace_back();
  lines.emplace_back(report.ok() ? "RESULT: VERIFIED" : "RESULT: NOT VERIFIED");
  if (!report.statement.is_null()) {
    lines.emplace_back();
    lines.push_back(IssuerLine(report.statement["predicate"]["issuer"]));
    lines.emplace_back();
    AddFieldTable(report, lines);
  }
  if (!report.notes.empty()) lines.emplace_back();
  for (const std::string& note : report.notes) lines.push_back("NOTE  " + note);
  std::string text = FormatChecks(report);
  for (const std::string& line : lines) text += Printable(line) + "\n";
  return text;
}

}  // namespace custody
