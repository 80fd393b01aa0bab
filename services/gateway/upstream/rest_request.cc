#include "services/gateway/upstream/rest_request.h"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <set>
#include <utility>

#include "core/json/search.h"
#include "core/json/write.h"
#include "core/text/unicode.h"
#include "core/text/utf8.h"

namespace custody {
namespace {

using Names = std::set<std::string, std::less<>>;

Result<std::string> PercentEncode(std::string_view text, std::string_view kept,
                                  bool plus_for_space) {
  if (!IsUtf8(text)) {
    return Fail("a lone surrogate cannot go in a URL or a form");
  }
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalnum(byte) != 0 || kept.contains(c)) {
      encoded += c;
    } else if (c == ' ' && plus_for_space) {
      encoded += '+';
    } else {
      encoded +=
          {'%', "0123456789ABCDEF"[byte >> 4], "0123456789ABCDEF"[byte & 0xF]};
    }
  }
  return encoded;
}

// Some servers decode a slash before they route, so each piece must be a name.
bool CouldLeaveItsSegment(std::string text) {
  std::ranges::replace(text, '\\', '/');
  text = Format("/{}/", text);
  return text.contains("//") || text.contains("/./") || text.contains("/../");
}

bool IsArgumentName(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_';
  });
}

Result<std::string> FillPath(std::string_view pattern, const json::Value& args,
                             Names& used) {
  std::string path;
  while (!pattern.empty()) {
    const size_t close = pattern.find('}');
    const std::string_view name =
        pattern.starts_with('{') && close != std::string_view::npos
            ? pattern.substr(1, close - 1)
            : "";
    if (!IsArgumentName(name)) {
      path += pattern.front();
      pattern.remove_prefix(1);
      continue;
    }
    if (!args.Has(name)) {
      return Fail("the path needs argument \"{}\", which is missing", name);
    }
    const std::string value = json::Display(args[name]);
    if (CouldLeaveItsSegment(value)) {
      return Fail(
          "argument \"{}\" would change the endpoint: it is empty, or has an "
          "empty, \".\" or \"..\" segment",
          name);
    }
    ASSIGN_OR_RETURN(const std::string encoded,
                     PercentEncode(value, "-_.!~*'()", false));
    path += encoded;
    used.emplace(name);
    pattern.remove_prefix(close + 1);
  }
  return path;
}

Status AddPair(std::string_view key, const json::Value& value,
               std::string& text) {
  ASSIGN_OR_RETURN(const std::string name, PercentEncode(key, "*-._", true));
  ASSIGN_OR_RETURN(const std::string content,
                   PercentEncode(json::Display(value), "*-._", true));
  text.append(text.empty() ? "" : "&").append(name).append("=").append(content);
  return {};
}

// A key such as "a[b]" would reach the server as the member b of a, unseen by a
// policy that reads that.
Status CheckFlatKey(const std::string& key) {
  if (!key.empty() && key.find_first_of("[]") == std::string::npos) return {};
  return Fail(
      "a key in a query or a form cannot be empty or hold a bracket; nest an "
      "object instead");
}

bool HasNoFormText(const json::Value& value) {
  return value.is_null() ||
         (value.array() != nullptr && value.items().empty()) ||
         (value.object() != nullptr && value.members().empty());
}

Status AddToForm(const std::string& name, const json::Value& value,
                 std::string& form) {
  constexpr size_t kMaxFormBytes = size_t{128} << 20;
  if (form.size() > kMaxFormBytes) {
    return Fail("the form would be over 128 MiB");
  }
  for (const auto& [key, member] : value.members()) {
    RETURN_IF_ERROR(CheckFlatKey(key));
    RETURN_IF_ERROR(AddToForm(name.empty() ? key : Format("{}[{}]", name, key),
                              member, form));
  }
  for (size_t i = 0; i < value.items().size(); ++i) {
    RETURN_IF_ERROR(
        AddToForm(Format("{}[{}]", name, i), value.items()[i], form));
  }
  if (value.is_null() || value.object() != nullptr ||
      value.array() != nullptr) {
    return {};
  }
  return AddPair(name, value, form);
}

// The names in the query that the tool's own path fixes.
Names FixedParameters(std::string_view target) {
  Names names;
  const size_t mark = target.find('?');
  if (mark == std::string_view::npos) return names;
  for (const auto piece : std::views::split(target.substr(mark + 1), '&')) {
    const std::string_view pair(piece);
    names.insert(FoldCase(pair.substr(0, pair.find('='))));
  }
  return names;
}

Status SetBody(const RestTool& tool, const json::Value& body,
               RestRequest& request) {
  if (tool.body == "json") {
    request.body = json::Compact(body);
    request.content_type = "application/json";
    return {};
  }
  for (const auto& [key, value] : body.members()) {
    if (json::FindNested(value, HasNoFormText) != nullptr) {
      request.dropped_arguments.push_back(key);
    }
  }
  request.content_type = "application/x-www-form-urlencoded";
  return AddToForm("", body, request.body.emplace());
}

}  // namespace

Result<RestRequest> RestRequest::Of(const RestTool& tool,
                                    const json::Value& args) {
  RestRequest request;
  Names in_path;
  const std::string_view pattern = tool.path;
  ASSIGN_OR_RETURN(request.target,
                   FillPath(pattern.substr(pattern.starts_with('/') ? 1 : 0),
                            args, in_path));
  const Names fixed = FixedParameters(request.target);
  const bool reads = tool.method == "GET" || tool.method == "DELETE";
  std::string query;
  std::vector<json::Member> rest;
  for (const json::Member& argument : args.members()) {
    const std::string& key = argument.key;
    if (in_path.contains(key)) continue;
    if (fixed.contains(FoldCase(key.substr(0, key.find('['))))) {
      return Fail("an argument repeats a parameter that the tool's path fixes");
    }
    if (tool.query ? std::ranges::contains(*tool.query, key) : reads) {
      if (!tool.query) RETURN_IF_ERROR(CheckFlatKey(key));
      RETURN_IF_ERROR(AddPair(key, argument.value, query));
    } else if (reads || tool.body == "none") {
      request.dropped_arguments.push_back(key);
    } else {
      rest.push_back(argument);
    }
  }
  if (!query.empty()) {
    request.target += (request.target.contains('?') ? "&" : "?") + query;
  }
  if (reads || tool.body == "none") return request;
  RETURN_IF_ERROR(SetBody(tool, json::Object(std::move(rest)), request));
  return request;
}

}  // namespace custody
