#ifndef SERVICES_TRANSLOG_TENANTS_NOTES_H_
#define SERVICES_TRANSLOG_TENANTS_NOTES_H_

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "core/merkle/note.h"
#include "platform/http/client.h"
#include "platform/http/url.h"
#include "services/translog/tenants/tenants.h"

namespace custody {

// A witness that speaks c2sp.org/tlog-witness.
struct NoteWitness {
  NoteKey key;
  Url url;

  // From <verifier key>@<URL>.
  static Result<NoteWitness> Parse(std::string_view text);
};

// Signs each tenant's C2SP checkpoints, and has witnesses cosign them.
// Thread-safe.
class Notes {
 public:
  Notes(Runtime runtime, Tenants& tenants, std::vector<NoteWitness> witnesses)
      : runtime_(runtime),
        tenants_(tenants),
        witnesses_(std::move(witnesses)) {}

  // Names the logs after the address that the public uses, and starts to push.
  // Until then the other methods fail.
  Status Start(const Url& public_url);

  Result<std::string> VerifierKey(const Tenant& tenant) const;

  // At most a second behind the log, and never smaller than the one before. It
  // has cosignatures if the witnesses have kept up.
  Task<Result<std::string>> Current(Tenant& tenant);

  // The latest that a witness has cosigned, however old.
  Result<std::string> Witnessed(const Tenant& tenant);

 private:
  using Time = std::chrono::steady_clock::time_point;

  // One tree, with the signatures that it has gathered.
  struct Note {
    TreeState tree;
    std::string signed_by_log;
    std::map<size_t, std::string> cosignatures;  // By witness.
    Time current_at;                             // When the log was no larger.

    std::string ToString() const;
  };

  // Where one witness stands with one tenant.
  struct Standing {
    bool pushing = false;
    uint64_t size = 0;
    Time renew_at;
    Time retry_at;
  };

  struct TenantNotes {
    std::shared_ptr<Note> offered;
    std::shared_ptr<Note> cosigned;
    std::shared_ptr<Note> served;
    std::map<size_t, Standing> standings;
  };

  Result<std::string> OriginOf(const Tenant& tenant) const;
  Task<Result<std::shared_ptr<Note>>> SignHead(Tenant& tenant);
  void KeepPushing(const std::stop_token& stop);
  void Offer(const std::shared_ptr<Tenant>& tenant);
  Task<> Push(std::shared_ptr<Tenant> tenant, std::shared_ptr<Note> note,
              size_t witness, uint64_t old_size);
  Task<Result<std::string>> AskToCosign(Tenant& tenant, const Note& note,
                                        const NoteWitness& witness,
                                        uint64_t& old_size);

  const Runtime runtime_;
  Tenants& tenants_;
  const std::vector<NoteWitness> witnesses_;
  HttpClient client_;

  mutable std::mutex mutex_;
  std::string origin_;
  std::map<std::string, TenantNotes> notes_;
  int pushes_ = 0;
  std::condition_variable push_ended_;

  std::jthread pusher_;
};

}  // namespace custody

#endif  // SERVICES_TRANSLOG_TENANTS_NOTES_H_
