#include "services/approvals/requests/desk.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <utility>

#include "core/json/write.h"
#include "core/text/plural.h"

namespace custody {
namespace {

constexpr size_t kMaxArgumentBytes = size_t{4} << 20;
constexpr size_t kRunsRemembered = 10;

// One that stayed in is the first to be forgotten. Of those that race for one
// approval, any whose outcome is open may be the one that goes out.
void AddRun(Request& request, ApprovalUse run) {
  std::vector<ApprovalUse>& runs = request.runs;
  if (runs.size() >= kRunsRemembered) {
    std::erase_if(runs, std::mem_fn(&ApprovalUse::StayedIn));
  }
  const auto is_earlier = [&](const ApprovalUse& other) {
    return other.approval_id != run.approval_id;
  };
  if (std::cmp_greater_equal(std::ranges::count_if(runs, is_earlier),
                             kRunsRemembered)) {
    runs.erase(std::ranges::find_if(runs, is_earlier));
  }
  runs.push_back(std::move(run));
}

}  // namespace

Result<std::unique_ptr<RequestDesk>> RequestDesk::Open(
    Runtime runtime, const ApprovalsConfig& config, Roster& roster) {
  const RequestsConfig& settings = config.requests.value();
  ASSIGN_OR_RETURN(
      auto store,
      settings.database
          ? OpenPostgresRequests(runtime, *settings.database)
          : OpenRequestDirectory(runtime, settings.directory.value()));
  return std::make_unique<RequestDesk>(runtime.clock, config, roster,
                                       std::move(store));
}

RequestState RequestDesk::StateOf(const std::string& key,
                                  const Request& request) const {
  const Instant now = clock_.Now();
  RequestState state{.call_key = key, .request_id = request.id};
  for (const ApprovalUse& run : request.runs) {
    if (!run.StayedIn()) state.receipt_id = run.receipt_id;
  }
  if (request.IsOpenAt(now)) {
    state.status = RequestStatus::kPending;
    state.signatures = static_cast<int>(request.signers.size());
    state.link = settings().LinkTo(request.id);
    state.wait = settings().wait;
    return state;
  }
  if (request.stage == Request::Stage::kDenied && request.IsInForceAt(now)) {
    state.status = RequestStatus::kDenied;
    return state;
  }
  for (const ApprovalUse& run : request.runs | std::views::reverse) {
    const Duration window = settings().repeat_window;
    if (run.StayedIn() || now >= run.at + window ||
        run.at > now + window + kClockSlack) {
      continue;
    }
    state.status =
        run.SurelyRan() ? RequestStatus::kRan : RequestStatus::kMayHaveRun;
    state.receipt_id = run.receipt_id;
    return state;
  }
  return {.call_key = key};
}

Task<Result<RequestDesk::Standing>> RequestDesk::StandingOf(
    const CallBinding& call) const {
  const std::string key = store_->KeyOf(call);
  CO_ASSIGN_OR_RETURN(const Request request, co_await store_->Read(key));
  Standing standing{.state = StateOf(key, request)};
  if (standing.state.status == RequestStatus::kPending && request.envelope) {
    standing.envelope = request.envelope->ToJson();
  }
  co_return standing;
}

Status RequestDesk::CheckRoom(const std::string& key,
                              std::string_view agent) const {
  const size_t limit = settings().max_pending_per_agent;
  ASSIGN_OR_RETURN(const bool has_room, store_->HasRoom(agent, key, limit));
  if (has_room) return {};
  return Fail(ErrorCode::kOverloaded,
              "this agent has {} waiting, which is its limit; ask "
              "again once some have been decided",
              Counted(limit, "request"));
}

Task<Result<RequestState>> RequestDesk::Ask(CallBinding binding,
                                            OfferedApproval offer,
                                            const ApprovalRule& rule,
                                            bool is_private) {
  if (json::Compact(offer.call.args).size() > kMaxArgumentBytes) {
    co_return Fail("its arguments are over {}, which is too much to review",
                   SizeText(kMaxArgumentBytes));
  }
  const std::string key = store_->KeyOf(binding);
  RequestState state;
  CO_RETURN_IF_ERROR(
      co_await store_->Change(key, [&](Request& request) -> Result<bool> {
        state = StateOf(key, request);
        // Another gateway may hold the same call to be private.
        if (state.status == RequestStatus::kPending) {
          return is_private && !std::exchange(request.is_private, true);
        }
        if (state.status != RequestStatus::kNone) return false;
        RETURN_IF_ERROR(CheckRoom(key, binding.agent));
        const Instant now = clock_.Now();
        request = {
            .id = RequestStore::NewRequestId(key),
            .principal = binding.principal,
            .agent = binding.agent,
            .tool = binding.tool,
            .fields = rule.fields,
            .grant_signers = {offer.grant_signers.begin(),
                              offer.grant_signers.end()},
            .required_approvers = rule.ApproversFor(offer.call.args),
            .is_private = is_private,
            .created_at = now,
            .expires_at = now + settings().ttl,
            .stage = Request::Stage::kOpen,
            .args = offer.call.args,
            .notify_at = settings().webhook ? std::optional(now) : std::nullopt,
            .runs = std::move(request.runs),
            .denied_approval_ids = std::move(request.denied_approval_ids)};
        state = StateOf(key, request);
        return true;
      }));
  co_return state;
}

Task<Result<std::string>> RequestDesk::NoteRun(
    const ApprovalStatement& approval, std::string receipt_id) {
  const std::string key = store_->KeyOf(approval.call);
  const std::string approval_id = AsciiLower(approval.id);
  CO_RETURN_IF_ERROR(
      co_await store_->Change(key, [&](Request& request) -> Result<bool> {
        if (std::ranges::contains(request.denied_approval_ids, approval_id)) {
          return Fail("an approver denied the request for this approval");
        }
        // A late racer for an earlier approval leaves a newer request alone.
        if (request.stage == Request::Stage::kOpen &&
            !std::ranges::contains(request.runs, approval_id,
                                   &ApprovalUse::approval_id)) {
          request.approval_id = approval_id;
          request.End(Request::Stage::kRan);
        }
        AddRun(request, {.approval_id = approval_id,
                         .receipt_id = receipt_id,
                         .at = clock_.Now()});
        return true;
      }));
  co_return key;
}

Task<Status> RequestDesk::NoteOutcome(std::string key, std::string receipt_id,
                                      std::string status) {
  co_return co_await store_->Change(
      std::move(key), [&](Request& request) -> Result<bool> {
        const auto run = std::ranges::find(request.runs, receipt_id,
                                           &ApprovalUse::receipt_id);
        if (run != request.runs.end()) {
          // The first report stands, so that a later one cannot lift the
          // warning.
          if (run->status != "unknown") return false;
          run->status = status;
          return true;
        }
        // The approval is unspent but of no more use, as when its payment has
        // failed.
        if (status != "withheld" || request.stage != Request::Stage::kOpen ||
            !request.envelope) {
          return false;
        }
        request.End(Request::Stage::kRan);
        AddRun(request,
               {request.approval_id, receipt_id, clock_.Now(), status});
        return true;
      });
}

}  // namespace custody
