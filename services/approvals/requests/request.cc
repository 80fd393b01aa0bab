#include "services/approvals/requests/request.h"

#include <algorithm>
#include <array>
#include <utility>

namespace custody {
namespace {

constexpr std::array<std::string_view, 4> kStageNames = {"open", "denied",
                                                         "expired", "ran"};

std::string Text(const json::Value& value) { return std::string(value.text()); }

Instant Time(const json::Value& value) {
  return ParseInstant(value.text()).value_or(Instant());
}

std::vector<std::string> Texts(const json::Value& value) {
  return value.strings().value_or(std::vector<std::string>());
}

}  // namespace

void Request::End(Stage final_stage) {
  stage = final_stage;
  notify_at.reset();
  if (!is_private) return;
  args = nullptr;
  envelope.reset();
}

bool Request::ExpireAt(Instant now) {
  if (stage != Stage::kOpen || IsOpenAt(now)) return false;
  End(Stage::kExpired);
  return true;
}

// Racers for one approval each leave a run, and at most one of them went out.
const ApprovalUse* Request::Outcome() const {
  const ApprovalUse* outcome = nullptr;
  for (const ApprovalUse& run : runs) {
    if (stage == Stage::kRan && run.approval_id == approval_id &&
        (outcome == nullptr || !run.StayedIn())) {
      outcome = &run;
    }
  }
  return outcome;
}

json::Value Request::ToJson() const {
  json::Array past;
  for (const ApprovalUse& run : runs) {
    past.emplace_back(json::Object()
                          .Set("approvalId", run.approval_id)
                          .Set("receiptId", run.receipt_id)
                          .Set("at", FormatInstant(run.at))
                          .Set("status", run.status));
  }
  json::Object stored =
      json::Object()
          .Set("requestId", id)
          .Set("stage", kStageNames[std::to_underlying(stage)])
          .Set("principal", principal)
          .Set("agent", agent)
          .Set("tool", tool)
          .Set("fields", fields.ToJson())
          .Set("grantSigners", grant_signers)
          .Set("requiredApprovers", required_approvers)
          .Set("private", is_private)
          .Set("createdAt", FormatInstant(created_at))
          .Set("expiresAt", FormatInstant(expires_at))
          .Set("args", args)
          .Set("approvalId", approval_id)
          .Set("signers", signers)
          .Set("noticesTried", notices_tried)
          .Set("runs", std::move(past))
          .Set("deniedApprovalIds", denied_approval_ids);
  if (envelope) stored.Set("envelope", envelope->ToJson());
  if (notify_at) stored.Set("notifyAt", FormatInstant(*notify_at));
  if (denial) {
    stored.Set("denial", json::Object()
                             .Set("keyid", denial->keyid)
                             .Set("reason", denial->reason)
                             .Set("at", FormatInstant(denial->at)));
  }
  return stored;
}

Result<Request> Request::FromJson(json::Value stored) {
  const auto* stage = std::ranges::find(kStageNames, stored["stage"].text());
  if (stage == kStageNames.end()) return Fail("it is not an approval request");
  Request request{
      .id = Text(stored["requestId"]),
      .principal = Text(stored["principal"]),
      .agent = Text(stored["agent"]),
      .tool = Text(stored["tool"]),
      .grant_signers = Texts(stored["grantSigners"]),
      .required_approvers = static_cast<int>(
          stored["requiredApprovers"].safe_integer().value_or(1)),
      .is_private = stored["private"].boolean() == true,
      .created_at = Time(stored["createdAt"]),
      .expires_at = Time(stored["expiresAt"]),
      .stage = static_cast<Stage>(stage - kStageNames.begin()),
      .args = stored.Take("args"),
      .approval_id = Text(stored["approvalId"]),
      .signers = Texts(stored["signers"]),
      .notices_tried = stored["noticesTried"].safe_integer().value_or(0),
      .notify_at = ParseInstant(stored["notifyAt"].text()),
      .denied_approval_ids = Texts(stored["deniedApprovalIds"])};
  ASSIGN_OR_RETURN(request.fields, FieldMap::FromJson(stored["fields"]));
  if (stored.Has("envelope")) {
    ASSIGN_OR_RETURN(request.envelope, Envelope::FromJson(stored["envelope"]));
  }
  if (const json::Value& denial = stored["denial"]; !denial.is_null()) {
    request.denial = {Text(denial["keyid"]), Text(denial["reason"]),
                      Time(denial["at"])};
  }
  for (const json::Value& run : stored["runs"].items()) {
    request.runs.emplace_back(Text(run["approvalId"]), Text(run["receiptId"]),
                              Time(run["at"]), Text(run["status"]));
  }
  return request;
}

}  // namespace custody
