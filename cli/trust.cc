#include "cli/trust.h"

#include <algorithm>
#include <vector>

#include "client/log_client.h"

namespace custody::cli {

Status CheckKeySource(std::string_view flag, const Url& url,
                      std::string_view alternative) {
  if (url.IsProtected()) return {};
  return Fail(
      "{} is plain http beyond loopback, so anyone on the way could supply the "
      "keys; use https, or {}",
      flag, alternative);
}

Result<Trust> LoadTrust(const TrustFlags& flags) {
  ASSIGN_OR_RETURN(Trust trust, flags.Load());
  const std::vector<std::string>& pinned = flags.log_keyids;
  if (!std::ranges::all_of(pinned, [](const std::string& id) {
        return Hash::FromHex(id).has_value();
      })) {
    return Fail("--log-keyid takes a whole keyid: 64 hex digits, in lowercase");
  }
  if (!flags.log_url) {
    if (pinned.empty()) return trust;
    return Fail(
        "--log-keyid chooses among the keys of --log-url; give that too");
  }
  ASSIGN_OR_RETURN(const Url url,
                   InContext("--log-url", Url::Parse(*flags.log_url)));
  if (pinned.empty()) {
    RETURN_IF_ERROR(
        CheckKeySource("--log-url", url, "pin them with --log-keyid"));
  }
  ASSIGN_OR_RETURN(const KeySet served, FetchLogKeys(url));
  std::vector<std::string> taken;
  for (const PublicKey& key : served.keys()) {
    if (pinned.empty() || std::ranges::contains(pinned, key.keyid())) {
      trust.logs.Add(key);
      taken.push_back(key.keyid());
    }
  }
  if (taken.empty()) {
    return Fail("{} lists none of the keys that --log-keyid names", url.origin);
  }
  if (pinned.empty()) {
    trust.notes.push_back(
        Format("the log's keys are whichever {} lists today; pin them with "
               "--log-keyid {}",
               url.origin, Join(taken, " --log-keyid ")));
  }
  return trust;
}

void PrintNotes(const Trust& trust) {
  for (const std::string& note : trust.NotesOnKeys()) {
    WriteStderr(Format("note: {}\n", note));
  }
}

}  // namespace custody::cli
