// What several commands do alike.

#ifndef CLI_COMMON_H_
#define CLI_COMMON_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/instant.h"
#include "core/base/result.h"
#include "core/dsse/envelope.h"
#include "core/grant/grant.h"
#include "platform/flags/command.h"

namespace custody::cli {

// Replaces the file, unless it holds something other than such an envelope.
Status WriteEnvelope(const std::string& path, const Envelope& envelope);

// The absolute path of a program that is installed beside this one.
Result<std::string> SiblingProgram(std::string_view name);

// The flags that `grant` and `delegate` share.
struct GrantFlags {
  std::string agent;
  std::string scopes;
  std::optional<double> ttl_hours;
  std::optional<std::string> agent_key;
  std::string out;

  void AddTo(Command& command, const std::string& default_ttl);

  // A grant that starts now, with neither a principal nor a parent. It ends at
  // `default_end` unless --ttl-hours was given.
  Result<Grant> ToGrant(Instant now, Instant default_end) const;
  // Signs it, writes it to --out, and says how to revoke it.
  Status Issue(const Grant& grant, const std::string& key_file) const;
};

}  // namespace custody::cli

#endif  // CLI_COMMON_H_
