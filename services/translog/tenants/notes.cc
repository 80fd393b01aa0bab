#include "services/translog/tenants/notes.h"

#include <absl/log/log.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/base/digits.h"
#include "core/merkle/tenancy.h"
#include "core/text/unicode.h"
#include "platform/http/remote.h"

namespace custody {
namespace {

using std::chrono::seconds;
using std::chrono::steady_clock;

constexpr Duration kPushInterval(250);
constexpr seconds kMaxLag(1);
constexpr seconds kPushTimeout(2);
constexpr seconds kPauseAfterFailure(10);
// A cosignature says when it was made, so an idle log asks again.
constexpr seconds kRenewal(300);

}  // namespace

Result<NoteWitness> NoteWitness::Parse(std::string_view text) {
  const size_t at = text.find("@http");
  if (at == text.npos) return Fail("expected <verifier key>@<URL>");
  ASSIGN_OR_RETURN(NoteKey key, NoteKey::Parse(text.substr(0, at)));
  ASSIGN_OR_RETURN(Url url, Url::Parse(std::string(text.substr(at + 1))));
  // Some witnesses publish their key with the type of a log's.
  key.kind = NoteKey::Kind::kWitness;
  return NoteWitness{.key = std::move(key), .url = std::move(url)};
}

Status Notes::Start(const Url& public_url) {
  std::string origin = public_url.Under("");
  origin.erase(0, origin.find("//") + 2);
  if (origin.find_first_of("+ ") != origin.npos) {
    return Fail("--public-url names the checkpoints, so it cannot hold a '+'");
  }
  const std::scoped_lock lock(mutex_);
  origin_ = std::move(origin);
  if (witnesses_.empty()) return {};
  pusher_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      runtime_.loop.Run(PushAll());
      std::this_thread::sleep_for(kPushInterval);
    }
  });
  return {};
}

Result<std::string> Notes::OriginOf(const Tenant& tenant) const {
  const std::scoped_lock lock(mutex_);
  if (origin_.empty()) return Fail(ErrorCode::kOverloaded, "still starting");
  std::string origin = origin_ + PrefixOf(tenant.id());
  origin.pop_back();
  return origin;
}

Result<std::string> Notes::VerifierKey(const Tenant& tenant) const {
  ASSIGN_OR_RETURN(std::string origin, OriginOf(tenant));
  return NoteKey{.name = std::move(origin),
                 .kind = NoteKey::Kind::kLog,
                 .key = tenants_.key().public_key()}
      .ToString();
}

Task<Result<std::string>> Notes::Current(Tenant& tenant) {
  CO_ASSIGN_OR_RETURN(const std::string origin, OriginOf(tenant));
  CO_ASSIGN_OR_RETURN(const auto head, co_await tenant.log().Head());
  {
    const std::scoped_lock lock(mutex_);
    auto& [cosigned, largest] = served_[tenant.id()];
    if (cosigned && cosigned->tree.size >= largest &&
        (cosigned->tree.size >= head->tree.size ||
         steady_clock::now() - cosigned->current_at < kMaxLag)) {
      largest = cosigned->tree.size;
      co_return cosigned->note;
    }
    largest = std::max(largest, head->tree.size);
  }
  co_return SignCheckpoint(origin, head->tree, tenants_.key());
}

Result<std::string> Notes::Witnessed(const Tenant& tenant) {
  const std::scoped_lock lock(mutex_);
  if (const auto& cosigned = served_[tenant.id()].cosigned) {
    return cosigned->note;
  }
  return Fail(ErrorCode::kNotFound, "no witness has cosigned yet");
}

Task<> Notes::PushAll() {
  const auto tenants = tenants_.All();
  std::vector<Task<>> pushes;
  for (const auto& tenant : tenants) {
    std::vector<Standing>& standings = standings_[tenant->id()];
    standings.resize(witnesses_.size());
    pushes.push_back(PushTenant(*tenant, standings));
  }
  co_await AwaitAll(std::move(pushes));
}

Task<> Notes::PushTenant(Tenant& tenant, std::vector<Standing>& standings) {
  const Time asked_at = steady_clock::now();
  const auto head = co_await tenant.log().Head();
  if (!head) co_return;
  const TreeState& tree = (*head)->tree;
  std::vector<Task<>> pushes;
  for (auto [witness, standing] : std::views::zip(witnesses_, standings)) {
    pushes.push_back(PushIfDue(tenant, tree, witness, standing));
  }
  co_await AwaitAll(std::move(pushes));

  std::string lines;
  for (const Standing& standing : standings) {
    if (standing.size == tree.size) lines += standing.cosignature.value_or("");
  }
  if (lines.empty()) co_return;
  std::string note =
      SignCheckpoint(OriginOf(tenant).value(), tree, tenants_.key()) + lines;
  const std::scoped_lock lock(mutex_);
  served_[tenant.id()].cosigned = {
      .tree = tree, .note = std::move(note), .current_at = asked_at};
}

Task<> Notes::PushIfDue(Tenant& tenant, const TreeState& tree,
                        const NoteWitness& witness, Standing& standing) {
  const Time now = steady_clock::now();
  if (now < standing.retry_at ||
      (standing.size == tree.size && now < standing.renew_at)) {
    co_return;
  }
  Status pushed = co_await Push(tenant, tree, witness, standing);
  if (FailedWith(pushed, ErrorCode::kAlreadyExists)) {
    pushed = co_await Push(tenant, tree, witness, standing);
  }
  if (pushed) co_return;
  standing.retry_at = steady_clock::now() + kPauseAfterFailure;
  LOG_EVERY_N_SEC(WARNING, 10)
      << "witness " << Printable(witness.key.name) << " did not cosign for "
      << tenant.id() << ": " << Printable(pushed.error().message);
}

// Fails with kAlreadyExists if the witness is at another size, which it notes.
Task<Status> Notes::Push(Tenant& tenant, const TreeState& tree,
                         const NoteWitness& witness, Standing& standing) {
  if (standing.size > tree.size) {
    const uint64_t seen = std::exchange(standing, {}).size;
    co_return Fail("it has seen {} leaves, and the log has only {}", seen,
                   tree.size);
  }
  CO_ASSIGN_OR_RETURN(const std::string origin, OriginOf(tenant));
  CO_ASSIGN_OR_RETURN(const auto proof, co_await tenant.log().ProveConsistency(
                                            standing.size, tree.size));
  std::string body = Format("old {}\n", standing.size);
  for (const Hash& hash : proof) body += ToBase64(hash.view()) + "\n";
  body += "\n" + SignCheckpoint(origin, tree, tenants_.key());
  HttpCall call{.method = "POST",
                .url = witness.url.Under("add-checkpoint"),
                .body = std::move(body),
                .timeout = kPushTimeout,
                .repeatable = true,
                .max_response_bytes = size_t{64} << 10};
  CO_ASSIGN_OR_RETURN(const HttpResponse response,
                      co_await Exchange(client_, std::move(call)));
  const std::string first_line =
      response.body.substr(0, response.body.find('\n')).substr(0, 200);
  if (const auto size = ParseDigits<uint64_t>(first_line);
      response.status == 409 && size) {
    standing = {.size = *size};
    co_return Fail(ErrorCode::kAlreadyExists,
                   "it has seen another tree, of {} leaves", *size);
  }
  if (!response.ok()) co_return Fail("HTTP {} {}", response.status, first_line);
  auto cosignature =
      FindCosignature(response.body, CheckpointText(origin, tree), witness.key);
  if (!cosignature) co_return Fail("its answer has no valid cosignature");
  standing = {.size = tree.size,
              .cosignature = std::move(cosignature),
              .renew_at = steady_clock::now() + kRenewal};
  co_return Status();
}

}  // namespace custody
