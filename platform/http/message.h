#ifndef PLATFORM_HTTP_MESSAGE_H_
#define PLATFORM_HTTP_MESSAGE_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/json/value.h"

namespace custody {

// Names match without regard to case.
class HttpHeaders {
 public:
  using Field = std::pair<std::string, std::string>;

  // Adds a field, in place of any with that name.
  HttpHeaders& Set(std::string_view name, std::string value);
  // Adds a field as it was received. A repeated one is joined by a comma, so
  // that no reader can take one of its values for the whole.
  void Add(std::string_view name, std::string_view value);

  std::optional<std::string_view> Find(std::string_view name) const;
  // The Content-Type in lowercase, without its parameters.
  std::string MediaType() const;

  // Names are in lowercase.
  const std::vector<Field>& fields() const { return fields_; }

 private:
  std::vector<Field> fields_;
};

bool IsHeaderName(std::string_view text);
// False if it holds a control character, such as one that would end the field.
bool IsHeaderValue(std::string_view text);

// The token of an Authorization header, if its scheme is Bearer.
std::optional<std::string_view> BearerToken(std::string_view authorization);

struct HttpResponse {
  int status = 200;
  HttpHeaders headers;
  std::string body;

  static HttpResponse Json(int status, const json::Value& body);
  static HttpResponse JsonText(int status, std::string body);

  bool ok() const { return status >= 200 && status < 300; }
};

}  // namespace custody

#endif  // PLATFORM_HTTP_MESSAGE_H_
