#include "services/translog/tenants/notes.h"

#include <absl/log/log.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/base/digits.h"
#include "core/merkle/tenancy.h"
#include "core/text/plural.h"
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
  if (at == std::string_view::npos) {
    return Fail("expected <verifier key>@<URL>");
  }
  ASSIGN_OR_RETURN(NoteKey key, NoteKey::Parse(text.substr(0, at)));
  ASSIGN_OR_RETURN(Url url, Url::Parse(std::string(text.substr(at + 1))));
  // Some witnesses publish their key with the type of a log's.
  key.kind = NoteKey::Kind::kWitness;
  return NoteWitness{.key = std::move(key), .url = std::move(url)};
}

Status Notes::Start(const Url& public_url) {
  std::string origin = public_url.Under("");
  origin.erase(0, origin.find("//") + 2);
  if (origin.find_first_of("+ ") != std::string::npos) {
    return Fail("--public-url names the checkpoints, so it cannot hold a '+'");
  }
  const std::scoped_lock lock(mutex_);
  origin_ = std::move(origin);
  if (witnesses_.empty()) return {};
  pusher_ = std::jthread(std::bind_front(&Notes::KeepPushing, this));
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

std::string Notes::Note::ToString() const {
  return signed_by_log + Join(cosignatures | std::views::values, "");
}

Task<Result<std::shared_ptr<Notes::Note>>> Notes::SignHead(Tenant& tenant) {
  const Time asked_at = steady_clock::now();
  CO_ASSIGN_OR_RETURN(const std::string origin, OriginOf(tenant));
  CO_ASSIGN_OR_RETURN(const auto head, co_await tenant.log().Head());
  co_return std::make_shared<Note>(
      Note{.tree = head->tree,
           .signed_by_log = SignCheckpoint(origin, head->tree, tenants_.key()),
           .current_at = asked_at});
}

// With witnesses, a note is held for as long as it may be, so that a cosigned
// one can overtake it.
Task<Result<std::string>> Notes::Current(Tenant& tenant) {
  CO_ASSIGN_OR_RETURN(const auto fresh, co_await SignHead(tenant));
  const std::scoped_lock lock(mutex_);
  TenantNotes& notes = notes_[tenant.id()];
  const auto will_do = [&](const std::shared_ptr<Note>& note) {
    if (note == nullptr || (notes.served != nullptr &&
                            note->tree.size < notes.served->tree.size)) {
      return false;
    }
    return note->tree.size >= fresh->tree.size ||
           (!witnesses_.empty() &&
            steady_clock::now() - note->current_at < kMaxLag);
  };
  if (will_do(notes.cosigned)) {
    notes.served = notes.cosigned;
  } else if (!will_do(notes.served)) {
    notes.served = fresh;
  }
  co_return notes.served->ToString();
}

Result<std::string> Notes::Witnessed(const Tenant& tenant) {
  const std::scoped_lock lock(mutex_);
  if (const auto& note = notes_[tenant.id()].cosigned) return note->ToString();
  return Fail(ErrorCode::kNotFound, "no witness has cosigned yet");
}

void Notes::KeepPushing(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    for (const auto& tenant : tenants_.All()) Offer(tenant);
    std::this_thread::sleep_for(kPushInterval);
  }
  std::unique_lock lock(mutex_);
  push_ended_.wait(lock, [this] { return pushes_ == 0; });
}

// It waits for no witness, so a slow one holds up no other.
void Notes::Offer(const std::shared_ptr<Tenant>& tenant) {
  const auto fresh = runtime_.loop.Run(SignHead(*tenant));
  if (!fresh) return;
  const std::scoped_lock lock(mutex_);
  TenantNotes& notes = notes_[tenant->id()];
  std::shared_ptr<Note>& offered = notes.offered;
  if (offered != nullptr && !offered->cosignatures.empty()) {
    notes.cosigned = offered;
  }
  if (offered == nullptr || offered->tree != (*fresh)->tree) offered = *fresh;
  const Time now = offered->current_at = (*fresh)->current_at;
  for (size_t witness = 0; witness < witnesses_.size(); ++witness) {
    Standing& standing = notes.standings[witness];
    if (standing.pushing || now < standing.retry_at ||
        (offered->cosignatures.contains(witness) && now < standing.renew_at)) {
      continue;
    }
    standing.pushing = true;
    ++pushes_;
    runtime_.loop.Spawn(Push(tenant, offered, witness, standing.size));
  }
}

Task<> Notes::Push(std::shared_ptr<Tenant> tenant, std::shared_ptr<Note> note,
                   size_t witness, uint64_t old_size) {
  const NoteWitness& asked = witnesses_[witness];
  auto line = co_await AskToCosign(*tenant, *note, asked, old_size);
  if (FailedWith(line, ErrorCode::kAlreadyExists)) {
    line = co_await AskToCosign(*tenant, *note, asked, old_size);
  }
  LOG_IF_EVERY_N_SEC(WARNING, !line, 10)
      << "witness " << Printable(asked.key.name) << " did not cosign for "
      << tenant->id() << ": " << Printable(line.error().message);

  const std::scoped_lock lock(mutex_);
  TenantNotes& notes = notes_[tenant->id()];
  tenant.reset();
  const Time now = steady_clock::now();
  notes.standings[witness] =
      line ? Standing{.size = note->tree.size, .renew_at = now + kRenewal}
           : Standing{.retry_at = now + kPauseAfterFailure};
  if (line) note->cosignatures[witness] = *line;
  // One with fewer cosignatures waits a moment for the rest.
  const Note* best = notes.cosigned.get();
  if (line && (best == nullptr ||
               (note->tree.size > best->tree.size &&
                (note != notes.offered ||
                 note->cosignatures.size() >= best->cosignatures.size())))) {
    notes.cosigned = note;
  }
  --pushes_;
  push_ended_.notify_all();
}

// Fails with kAlreadyExists if the witness is at another size, which it notes.
Task<Result<std::string>> Notes::AskToCosign(Tenant& tenant, const Note& note,
                                             const NoteWitness& witness,
                                             uint64_t& old_size) {
  if (old_size > note.tree.size) {
    co_return Fail("it has seen {}, and the log has only {}",
                   Counted(old_size, "leaf", "leaves"), note.tree.size);
  }
  CO_ASSIGN_OR_RETURN(const std::string origin, OriginOf(tenant));
  CO_ASSIGN_OR_RETURN(const auto proof, co_await tenant.log().ProveConsistency(
                                            old_size, note.tree.size));
  std::string body = Format("old {}\n", old_size);
  for (const Hash& hash : proof) body += ToBase64(hash.view()) + "\n";
  body += "\n" + note.signed_by_log;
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
    old_size = *size;
    co_return Fail(ErrorCode::kAlreadyExists, "it has seen another tree, of {}",
                   Counted(*size, "leaf", "leaves"));
  }
  if (!response.ok()) co_return Fail("HTTP {} {}", response.status, first_line);
  auto line = FindCosignature(response.body, CheckpointText(origin, note.tree),
                              witness.key);
  if (!line) co_return Fail("its answer has no valid cosignature");
  co_return *std::move(line);
}

}  // namespace custody
