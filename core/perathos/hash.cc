#include "core/perathos/hash.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <ranges>
#include <utility>
#include <vector>

#include "core/json/write.h"

namespace custody::perathos {
namespace {

std::string PythonNumber(const json::Number& number) {
  const std::string& text = number.text();
  if (text.find_first_of(".eE") == std::string::npos) {
    return text == "-0" ? "0" : text;
  }
  const double value = std::strtod(text.c_str(), nullptr);
  const bool plain =
      value == 0 || (std::abs(value) >= 1e-4 && std::abs(value) < 1e16);
  std::array<char, 32> buffer{};
  const auto format =
      plain ? std::chars_format::fixed : std::chars_format::scientific;
  std::string printed(
      buffer.data(),
      std::to_chars(buffer.begin(), buffer.end(), value, format).ptr);
  if (plain && !printed.contains('.')) printed += ".0";
  return printed;
}

// The value with its members sorted and its numbers respelt.
json::Value AsPython(const json::Value& value) {
  if (const json::Number* number = value.number()) {
    return json::Number(PythonNumber(*number));
  }
  if (value.array() != nullptr) {
    return std::ranges::to<json::Array>(value.items() |
                                        std::views::transform(AsPython));
  }
  if (value.object() == nullptr) return value;
  std::vector<json::Member> members;
  for (const auto& [key, member] : value.members()) {
    members.emplace_back(key, AsPython(member));
  }
  std::ranges::sort(members, {}, &json::Member::key);
  return json::Object(std::move(members));
}

}  // namespace

std::string Canonical(const json::Value& value) {
  return json::Compact(AsPython(value));
}

Hash ReceiptHash(json::Value receipt) {
  receipt.Take("receipt_hash");
  receipt.Take("signature");
  return Sha256({perathos::Canonical(receipt)});
}

}  // namespace custody::perathos
