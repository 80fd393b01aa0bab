#include "services/gateway/policy/complexity.h"

#include <algorithm>

namespace custody {
namespace {

constexpr int kMaxNesting = 64;
constexpr int kMaxOperators = 10'000;

// The length of the string or comment at the start of `text`, or else 1.
size_t TokenLength(std::string_view text) {
  if (text.starts_with("//")) {
    return std::min(text.find_first_of("\r\n"), text.size());
  }
  size_t length = 1;
  if (text.front() != '"') return length;
  while (length < text.size() && text[length] != '"') {
    length += text[length] == '\\' ? 2 : 1;
  }
  return std::min(length + 1, text.size());
}

}  // namespace

Status CheckComplexity(std::string_view policies) {
  int nesting = 0;
  int operators = 0;
  for (std::string_view rest = policies; !rest.empty();
       rest.remove_prefix(TokenLength(rest))) {
    const char c = rest.front();
    if (c == ';') operators = 0;
    if (std::string_view("([{").contains(c)) ++nesting;
    if (std::string_view(")]}").contains(c)) --nesting;
    if (std::string_view("([{|&+-*.!<>=").contains(c) ||
        rest.starts_with("if")) {
      ++operators;
    }
    if (nesting > kMaxNesting || operators > kMaxOperators) {
      const std::string_view before =
          policies.substr(0, policies.size() - rest.size());
      return Fail(
          "{}:1: this policy nests over {} levels or has over {} operators; "
          "split it, or list values in a set and use .contains()",
          std::ranges::count(before, '\n') + 1, kMaxNesting, kMaxOperators);
    }
  }
  return {};
}

}  // namespace custody
