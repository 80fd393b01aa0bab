// What a private receipt leaves out.

#ifndef CORE_CAPTURE_RULE_H_
#define CORE_CAPTURE_RULE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace custody {

// From the least private to the most.
enum class CaptureMode : uint8_t { kClear, kDigest, kEncrypted };

std::string_view NameOf(CaptureMode mode);
std::optional<CaptureMode> ParseCaptureMode(std::string_view name);

// A call's arguments, its result, or its facts.
struct CaptureSide {
  CaptureMode mode = CaptureMode::kClear;
  // The top-level fields that a private mode leaves in clear.
  std::set<std::string, std::less<>> clear;

  bool IsPrivate() const { return mode != CaptureMode::kClear; }
  bool Shows(std::string_view field) const {
    return !IsPrivate() || clear.contains(field);
  }
};

struct CaptureRule {
  CaptureSide args;
  CaptureSide result;
  CaptureSide facts;

  // A side that is not given is wholly withheld, in the strongest mode of those
  // that are.
  static CaptureRule Of(const std::optional<CaptureSide>& args,
                        const std::optional<CaptureSide>& result,
                        const std::optional<CaptureSide>& facts);

  // The strongest of its sides.
  CaptureMode mode() const;
  // The mode for whatever quotes a result.
  CaptureMode ResultMode() const {
    return result.IsPrivate() ? result.mode : mode();
  }
  bool IsPrivate() const { return mode() != CaptureMode::kClear; }
};

// By tool name, or "*" for the others.
using CaptureRules = std::map<std::string, CaptureRule, std::less<>>;

// The tool's own rule, else that of "*". A tool that no upstream offers gets
// the more private of the two in every respect.
CaptureRule CaptureRuleFor(const CaptureRules& rules, std::string_view tool,
                           bool offered);

}  // namespace custody

#endif  // CORE_CAPTURE_RULE_H_
