#include "core/crypto/encoding.h"

#include <simdutf.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace custody {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";

// A table, since a hash's digits defeat the branch predictor.
constexpr auto kHexValues = [] {
  std::array<int, 256> values{};
  values.fill(-1);
  for (int value = 0; const uint8_t digit : kHexDigits) values[digit] = value++;
  return values;
}();

int HexValue(char c) { return kHexValues[static_cast<uint8_t>(c)]; }

}  // namespace

std::string ToHex(std::string_view data) {
  std::string hex(2 * data.size(), '\0');
  char* out = hex.data();
  for (const uint8_t byte : data) {
    *out++ = kHexDigits[byte >> 4];
    *out++ = kHexDigits[byte & 0xF];
  }
  return hex;
}

std::optional<std::string> FromHex(std::string_view hex) {
  if (hex.size() % 2 != 0) return std::nullopt;
  std::string data(hex.size() / 2, '\0');
  for (size_t i = 0; i < data.size(); ++i) {
    const int high = HexValue(hex[2 * i]);
    const int low = HexValue(hex[2 * i + 1]);
    if (high < 0 || low < 0) return std::nullopt;
    data[i] = static_cast<char>(high << 4 | low);
  }
  return data;
}

std::string ToBase64(std::string_view data) {
  std::string base64(simdutf::base64_length_from_binary(data.size()), '\0');
  simdutf::binary_to_base64(data.data(), data.size(), base64.data());
  return base64;
}

std::optional<std::string> FromBase64(std::string_view base64) {
  std::string data(
      simdutf::maximal_binary_length_from_base64(base64.data(), base64.size()),
      '\0');
  const simdutf::result decoded =
      simdutf::base64_to_binary(base64.data(), base64.size(), data.data());
  if (decoded.error != simdutf::SUCCESS) return std::nullopt;
  data.resize(decoded.count);
  // The decoder forgives white space and missing padding, which change the
  // length, and spare bits, which are in the last four characters.
  const size_t last_bytes = data.empty() ? 0 : (data.size() - 1) % 3 + 1;
  if (base64.size() != simdutf::base64_length_from_binary(data.size()) ||
      !base64.ends_with(
          ToBase64(std::string_view(data).substr(data.size() - last_bytes)))) {
    return std::nullopt;
  }
  return data;
}

std::string AsciiLower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return lower;
}

bool IsUuid(std::string_view text) {
  constexpr std::string_view kShape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  return std::ranges::equal(AsciiLower(text), kShape, [](char c, char wanted) {
    return wanted == '-' ? c == '-' : HexValue(c) >= 0;
  });
}

std::string ToUuid(std::string bytes) {
  bytes[6] = static_cast<char>((bytes[6] & 0x0F) | 0x40);
  bytes[8] = static_cast<char>((bytes[8] & 0x3F) | 0x80);
  std::string uuid = ToHex(bytes);
  for (const size_t at : {8, 13, 18, 23}) uuid.insert(at, "-");
  return uuid;
}

}  // namespace custody
