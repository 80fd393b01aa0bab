#ifndef PLATFORM_HTTP_URL_H_
#define PLATFORM_HTTP_URL_H_

#include <string>
#include <string_view>

#include "core/base/result.h"

namespace custody {

// An http or https address. It holds no user name or password, so it is safe
// to show.
struct Url {
  std::string origin;  // Such as "https://log.example.com:8443".
  std::string path;    // Starts with a slash.
  std::string query;   // Without the question mark.
  bool tls = false;
  bool loopback = false;

  static Result<Url> Parse(const std::string& text);

  std::string ToString() const;

  // The address of `route`, taking this one as a directory. Drops the query.
  std::string Under(std::string_view route) const;

  // Whether nobody on the network can read or change what passes.
  bool IsProtected() const { return tls || loopback; }
};

}  // namespace custody

#endif  // PLATFORM_HTTP_URL_H_
