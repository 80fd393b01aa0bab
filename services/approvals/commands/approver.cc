#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <ranges>
#include <thread>
#include <utility>

#include "core/approval/denial.h"
#include "core/json/write.h"
#include "core/text/unicode.h"
#include "platform/files/evidence_files.h"
#include "platform/process/signals.h"
#include "services/approvals/commands/commands.h"
#include "services/approvals/commands/inbox_flags.h"
#include "services/approvals/commands/request_text.h"

namespace custody {
namespace {

struct Options {
  InboxFlags place;
  std::string id;
  std::string key_file;
  std::string reason;
  std::optional<double> ttl_minutes;
  bool all = false;
  bool json = false;
  bool yes = false;
};

// What each command works with.
struct Context {
  const Options& options;
  EventLoop& loop;
  Inbox& inbox;

  Result<json::Value> Fetch() const {
    return loop.Run(inbox.Get(options.id, std::nullopt));
  }
};

Instant NowIn(const json::Value& answer) {
  return ParseInstant(answer["now"].text()).value_or(Instant());
}

bool Names(const json::Value& people, const std::string& keyid) {
  return std::ranges::any_of(people.items(), [&](const json::Value& person) {
    return person["keyid"].text() == keyid;
  });
}

Result<int> List(const Context& context) {
  ASSIGN_OR_RETURN(const json::Value list,
                   context.loop.Run(context.inbox.List(
                       {.include_settled = context.options.all})));
  if (context.options.json) return Finish(ShowJson(list["requests"]));
  if (list["requests"].items().empty()) {
    WriteStderr("No request is waiting.\n");
    return 0;
  }
  std::string text = RequestHeading();
  for (const json::Value& view : list["requests"].items()) {
    text += RequestRow(view, NowIn(list));
  }
  return Finish(text);
}

Result<int> Show(const Context& context) {
  ASSIGN_OR_RETURN(const json::Value view, context.Fetch());
  if (context.options.json) return Finish(ShowJson(view));
  ASSIGN_OR_RETURN(const CallUnderReview call, CallIn(view));
  return Finish(
      Format("{}{}{}", DescribeStanding(view, NowIn(view)), call.Describe(),
             call.args.is_null()
                 ? "\nIts arguments were private, and have been erased.\n"
                 : ""));
}

Result<Duration> LifetimeFor(const json::Value& view, const Options& options) {
  if (options.ttl_minutes) {
    return ReadLifetime("--ttl-minutes", *options.ttl_minutes,
                        std::chrono::minutes(1));
  }
  const std::chrono::seconds cap(
      view["maxLifetimeSeconds"].safe_integer().value_or(0));
  return std::min<Duration>(cap, std::chrono::hours(1));
}

// The approval to sign for the call that was shown: the first signer's, or a
// new one.
Result<Envelope> SignFor(const CallBinding& shown, const json::Value& view,
                         const Options& options, const Signer& key) {
  if (view.Has("envelope")) {
    ASSIGN_OR_RETURN(Envelope envelope, Envelope::FromJson(view["envelope"]));
    ASSIGN_OR_RETURN(const auto statement,
                     ApprovalStatement::FromEnvelope(envelope));
    RETURN_IF_ERROR(
        InContext("not signed, as the stored approval is of another call",
                  statement.call.Matches(shown)));
    envelope.signatures.clear();
    Countersign(envelope, key);
    return envelope;
  }
  // By the service's clock, so that a fast one here does not postpone it.
  const Instant now = NowIn(view);
  if (std::chrono::abs(SystemClock().Now() - now) > std::chrono::minutes(5)) {
    return Fail(
        "not signed: this machine's clock is more than five minutes from the "
        "service's");
  }
  ASSIGN_OR_RETURN(const Duration lifetime, LifetimeFor(view, options));
  return ApprovalStatement{.id = RandomUuid(),
                           .call = shown,
                           .issued_at = now,
                           .expires_at = now + lifetime}
      .SignWith(key);
}

Result<int> Approve(const Context& context) {
  const Options& options = context.options;
  ASSIGN_OR_RETURN(const PrivateKey key,
                   LoadPrivateKey(RealFileSystem(), options.key_file));
  ASSIGN_OR_RETURN(const json::Value view, context.Fetch());
  if (const auto status = view["status"].text();
      status != "pending" && status != "approved") {
    return Fail("the request is no longer open: its status is {}", status);
  }
  if (!Names(view["eligible"], key.keyid())) {
    return Fail(
        "key {} may not approve this request: it is not among the rule's "
        "trustedKeys, or it signed the agent's grant",
        ShortId(key.keyid()));
  }
  if (Names(view["signers"], key.keyid())) {
    return Finish(Format("This key has signed already, and counts once.\n\n{}",
                         DescribeStanding(view, NowIn(view))));
  }
  ASSIGN_OR_RETURN(const CallUnderReview call, CallIn(view));
  ASSIGN_OR_RETURN(const CallBinding shown, call.Bind());
  // The first signature sets the expiry, so its signer is shown that one.
  json::Value as_signed = view;
  if (!view.Has("envelope")) {
    ASSIGN_OR_RETURN(const Duration lifetime, LifetimeFor(view, options));
    as_signed.object()->Set("expiresAt", FormatInstant(NowIn(view) + lifetime));
  }
  RETURN_IF_ERROR(
      call.Confirm(DescribeStanding(as_signed, NowIn(view)), options.yes));

  // Someone else may sign first, while this person reads or at the same moment.
  const auto submit = [&]() -> Result<json::Value> {
    ASSIGN_OR_RETURN(const json::Value latest, context.Fetch());
    ASSIGN_OR_RETURN(const Envelope envelope,
                     SignFor(shown, latest, options, key));
    return context.loop.Run(
        context.inbox.Approve(options.id, envelope.ToJson()));
  };
  Result<json::Value> after = submit();
  if (FailedWith(after, ErrorCode::kFailedPrecondition)) after = submit();
  RETURN_IF_ERROR(after);
  return Finish(
      Format("{}\n\n{}",
             (*after)["status"].text() == "pending"
                 ? "Signed. It needs more approvers."
                 : "Approved. It runs, once, when the agent repeats the call.",
             DescribeStanding(*after, NowIn(*after))));
}

Result<int> Deny(const Context& context) {
  const Options& options = context.options;
  ASSIGN_OR_RETURN(const PrivateKey key,
                   LoadPrivateKey(RealFileSystem(), options.key_file));
  const Envelope denial =
      DenialStatement{options.id, options.reason}.SignWith(key);
  ASSIGN_OR_RETURN(const json::Value view, context.loop.Run(context.inbox.Deny(
                                               options.id, denial.ToJson())));
  return Finish("Denied.\n\n" + DescribeStanding(view, NowIn(view)));
}

// Prints what is open, and then each change.
Result<int> Watch(const Context& context) {
  std::map<std::string, std::string> seen;
  Inbox::Query query{.include_settled = true};
  // Each line is written whole, and a service may hold its answer for seconds.
  CatchStopSignals();
  std::thread([] {
    WaitUntilStopped();
    std::_Exit(0);
  }).detach();
  if (!context.options.json) RETURN_IF_ERROR(WriteStdout(RequestHeading()));
  for (bool first = true, connected = true; !StopRequested(); first = false) {
    const auto list = context.loop.Run(context.inbox.List(query));
    if (first) RETURN_IF_ERROR(list);
    if (std::exchange(connected, list.has_value()) && !list) {
      WriteStderr(Format("warning: {}; trying again\n",
                         Printable(list.error().message)));
    }
    if (!list) {
      WaitForStop(std::chrono::seconds(1));
      continue;
    }
    query.after_version = (*list)["version"].text();
    std::map<std::string, std::string> now_seen;
    for (const json::Value& view :
         (*list)["requests"].items() | std::views::reverse) {
      const std::string id(view["requestId"].text());
      const std::string& state = now_seen[id] = json::Compact(view);
      const std::string_view status = view["status"].text();
      if (seen[id] == state ||
          (first && status != "pending" && status != "approved")) {
        continue;
      }
      RETURN_IF_ERROR(WriteStdout(context.options.json
                                      ? Printable(state) + "\n"
                                      : RequestRow(view, NowIn(*list))));
    }
    seen = std::move(now_seen);
  }
  return 0;
}

Command AddCommand(Command& approvals, const std::string& name,
                   const std::string& summary,
                   const std::shared_ptr<Options>& options,
                   Result<int> (*work)(const Context&)) {
  Command command = approvals.AddSubcommand(name, summary);
  options->place.AddTo(command);
  command.SetAction([options, work]() -> Result<int> {
    ProcessRuntime process;
    ASSIGN_OR_RETURN(const auto inbox, options->place.Open(process.get()));
    return work(
        {.options = *options, .loop = process.get().loop, .inbox = *inbox});
  });
  return command;
}

}  // namespace

void AddApproverCommands(Command& approvals) {
  const auto options = std::make_shared<Options>();
  const auto add_id = [&](Command& command) {
    command.Add("id", "ID", options->id, "The request's id").Required();
  };
  const auto add_key = [&](Command& command) {
    command.Add("--key", "KEY", options->key_file, "Your private approver key")
        .Required();
  };
  Command list = AddCommand(approvals, "list", "List the requests that wait",
                            options, List);
  list.AddSwitch("--all", options->all, "Also those that ended within a day");
  list.AddSwitch("--json", options->json, "Print an array");

  Command show =
      AddCommand(approvals, "show", "Show one request in full", options, Show);
  add_id(show);
  show.AddSwitch("--json", options->json, "Print it as JSON");

  Command approve = AddCommand(
      approvals, "approve", "Review a request and sign it", options, Approve);
  add_id(approve);
  add_key(approve);
  approve.Add("--ttl-minutes", "N", options->ttl_minutes,
              "If you sign first, how long the approval lasts (default: the "
              "config's maximum, up to 60)");
  approve.AddSwitch("--yes", options->yes, "Sign without asking");
  approve.SetFooter(
      "Example:\n"
      "  agent-custody approvals approve ID --config custody/gateway.json \\\n"
      "    --key approver.key");

  Command deny =
      AddCommand(approvals, "deny", "Turn a request down", options, Deny);
  add_id(deny);
  add_key(deny);
  deny.Add("--reason", "TEXT", options->reason,
           "For the other approvers; the agent does not see it")
      .Required();
  deny.SetFooter(
      "Example:\n"
      "  agent-custody approvals deny ID --config custody/gateway.json \\\n"
      "    --key approver.key --reason \"wrong account\"");

  Command watch =
      AddCommand(approvals, "watch", "Print requests as they come and change",
                 options, Watch);
  watch.AddSwitch("--json", options->json, "Print each as a line of JSON");
}

}  // namespace custody
