#include "platform/config/secret.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>

namespace custody {

Result<std::string> ReadSecret(const std::string& variable) {
  const char* value = std::getenv(variable.c_str());
  std::string secret = value != nullptr ? value : "";
  secret.resize(secret.find_last_not_of("\r\n") + 1);
  if (!secret.empty()) return secret;
  const bool is_name =
      (variable.size() < 16 || variable.contains('_')) &&
      std::ranges::all_of(variable, [](unsigned char c) {
        return std::isupper(c) != 0 || std::isdigit(c) != 0 || c == '_';
      });
  return Fail(
      "takes the name of an environment variable, which must be set and not "
      "empty{}",
      is_name ? Format("; set {}", variable) : "");
}

}  // namespace custody
