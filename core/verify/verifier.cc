#include "core/verify/verifier.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/verify/checks.h"

namespace custody {
namespace {

std::vector<std::string> NotesOn(const Trust& trust) {
  const std::pair<std::string_view, const KeySet*> roles[] = {
      {"issuer", &trust.issuers},
      {"principal", &trust.principals},
      {"approver", &trust.approvers},
      {"log", &trust.logs},
      {"upstream", &trust.upstreams}};
  std::map<std::string_view, std::vector<std::string_view>> roles_of;
  for (const auto& [role, keys] : roles) {
    for (const PublicKey& key : keys->keys()) {
      roles_of[key.keyid()].push_back(role);
    }
  }
  for (const UpstreamKeys& keys : trust.tool_keys | std::views::values) {
    for (const PublicKey& key : keys.keys()) {
      auto& held = roles_of[key.keyid()];
      if (!std::ranges::contains(held, "upstream")) {
        held.emplace_back("upstream");
      }
    }
  }
  std::vector<std::string> notes = trust.notes;
  for (const auto& [keyid, held] : roles_of) {
    if (held.size() > 1) {
      notes.push_back(
          Format("key {} counts as {}", ShortId(keyid), Join(held, " and ")));
    }
  }
  if (!trust.log_copy) {
    notes.emplace_back(
        "not checked: the root against a copy of the log; give --log");
  }
  if (trust.bar.approvers.empty()) {
    notes.emplace_back(
        "not checked: how many approvers the call needed; give "
        "--require-approvers");
  }
  return notes;
}

}  // namespace

Verifier::Verifier(Trust trust)
    : trust_(std::move(trust)), standing_notes_(NotesOn(trust_)) {}

Result<Report> Verifier::Verify(const json::Value& bundle,
                                const json::Value* disclosure) const {
  if (bundle["envelope"].object() == nullptr) {
    return Fail("not a receipt bundle: it has no \"envelope\"");
  }
  Report report = checks::CheckReceipt(trust_, cache_, bundle, disclosure);
  if (report.statement.is_null()) return report;

  const auto committed =
      std::ranges::count_if(report.checks, &Check::committed);
  if (committed > 0) {
    report.notes.push_back(Format(
        "not proven: {} check(s) rest on withheld values; give --disclose{}",
        committed, trust_.capture_key ? "" : " or --capture-key-env"));
  }
  if (trust_.bar.proven) report.Add("every check is proven", committed == 0);
  report.notes.append_range(standing_notes_);
  return report;
}

}  // namespace custody
