#include "platform/http/message.h"

#include <algorithm>
#include <cctype>

#include "core/crypto/encoding.h"
#include "core/json/write.h"

namespace custody {

HttpHeaders& HttpHeaders::Set(std::string_view name, std::string value) {
  std::string key = AsciiLower(name);
  std::erase_if(fields_,
                [&](const Field& field) { return field.first == key; });
  fields_.emplace_back(std::move(key), std::move(value));
  return *this;
}

void HttpHeaders::Add(std::string_view name, std::string_view value) {
  std::string key = AsciiLower(name);
  const auto found = std::ranges::find(fields_, key, &Field::first);
  if (found == fields_.end()) {
    fields_.emplace_back(std::move(key), value);
  } else {
    found->second.append(", ").append(value);
  }
}

std::optional<std::string_view> HttpHeaders::Find(std::string_view name) const {
  const auto found =
      std::ranges::find(fields_, AsciiLower(name), &Field::first);
  if (found == fields_.end()) return std::nullopt;
  return found->second;
}

std::string HttpHeaders::MediaType() const {
  const std::string_view type = Find("content-type").value_or("");
  return AsciiLower(type.substr(0, type.find_first_of("; \t")));
}

bool IsHeaderName(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("!#$%&'*+-.^_`|~").contains(c);
  });
}

bool IsHeaderValue(std::string_view text) {
  return std::ranges::none_of(
      text, [](unsigned char c) { return std::iscntrl(c) != 0 && c != '\t'; });
}

std::optional<std::string_view> BearerToken(std::string_view authorization) {
  constexpr std::string_view kScheme = "bearer ";
  if (AsciiLower(authorization.substr(0, kScheme.size())) != kScheme) {
    return std::nullopt;
  }
  return authorization.substr(
      std::min(authorization.size(),
               authorization.find_first_not_of(' ', kScheme.size())));
}

HttpResponse HttpResponse::Json(int status, const json::Value& body) {
  return JsonText(status, json::Compact(body));
}

HttpResponse HttpResponse::JsonText(int status, std::string body) {
  HttpResponse response{.status = status, .body = std::move(body)};
  response.headers.Set("content-type", "application/json")
      .Set("cache-control", "no-store");
  return response;
}

}  // namespace custody
