#ifndef SERVICES_TRANSLOG_TENANTS_NOTES_H_
#define SERVICES_TRANSLOG_TENANTS_NOTES_H_

#include <chrono>
#include <cstdint>
#include <map>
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

  struct Cosigned {
    TreeState tree;
    std::string note;
    Time current_at;  // When the log was no larger.
  };

  struct Served {
    std::optional<Cosigned> cosigned;
    uint64_t largest = 0;
  };

  // What the pushing thread knows of one tenant at one witness.
  struct Standing {
    uint64_t size = 0;
    std::optional<std::string> cosignature;  // At that size.
    Time renew_at;
    Time retry_at;
  };

  Result<std::string> OriginOf(const Tenant& tenant) const;
  Task<> PushAll();
  Task<> PushTenant(Tenant& tenant, std::vector<Standing>& standings);
  Task<> PushIfDue(Tenant& tenant, const TreeState& tree,
                   const NoteWitness& witness, Standing& standing);
  Task<Status> Push(Tenant& tenant, const TreeState& tree,
                    const NoteWitness& witness, Standing& standing);

  const Runtime runtime_;
  Tenants& tenants_;
  const std::vector<NoteWitness> witnesses_;
  HttpClient client_;

  mutable std::mutex mutex_;
  std::string origin_;
  std::map<std::string, Served> served_;

  std::map<std::string, std::vector<Standing>> standings_;
  std::jthread pusher_;
};

}  // namespace custody

#endif  // SERVICES_TRANSLOG_TENANTS_NOTES_H_
