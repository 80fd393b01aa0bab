#include "core/capture/rule.h"

#include <algorithm>
#include <array>
#include <utility>

namespace custody {
namespace {

constexpr std::array<std::string_view, 3> kModeNames = {"clear", "digest",
                                                        "encrypted"};

CaptureSide Stricter(CaptureSide a, const CaptureSide& b) {
  if (!a.IsPrivate()) return b;
  a.mode = std::max(a.mode, b.mode);
  std::erase_if(a.clear,
                [&](const std::string& field) { return !b.Shows(field); });
  return a;
}

}  // namespace

std::string_view NameOf(CaptureMode mode) {
  return kModeNames[std::to_underlying(mode)];
}

std::optional<CaptureMode> ParseCaptureMode(std::string_view name) {
  const auto* found = std::ranges::find(kModeNames, name);
  if (found == kModeNames.end()) return std::nullopt;
  return static_cast<CaptureMode>(found - kModeNames.begin());
}

CaptureRule CaptureRule::Of(const std::optional<CaptureSide>& args,
                            const std::optional<CaptureSide>& result,
                            const std::optional<CaptureSide>& facts) {
  const auto filled = [&](const CaptureSide& unset) {
    return CaptureRule{.args = args.value_or(unset),
                       .result = result.value_or(unset),
                       .facts = facts.value_or(unset)};
  };
  return filled({.mode = filled({}).mode()});
}

CaptureMode CaptureRule::mode() const {
  return std::max({args.mode, result.mode, facts.mode});
}

CaptureRule CaptureRuleFor(const CaptureRules& rules, std::string_view tool,
                           bool offered) {
  const auto own = rules.find(tool);
  const auto every = rules.find("*");
  if (own == rules.end()) {
    return every == rules.end() ? CaptureRule() : every->second;
  }
  if (offered || every == rules.end()) return own->second;
  return {.args = Stricter(own->second.args, every->second.args),
          .result = Stricter(own->second.result, every->second.result),
          .facts = Stricter(own->second.facts, every->second.facts)};
}

}  // namespace custody
