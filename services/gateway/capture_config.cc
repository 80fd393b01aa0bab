#include "services/gateway/capture_config.h"

#include <string>

#include "platform/config/secret.h"

namespace custody {
namespace {

std::optional<CaptureSide> ReadSide(ConfigSection& rule, std::string_view name,
                                    bool has_key) {
  if (!rule.Has(name)) return std::nullopt;
  ConfigSection& section = rule.Section(name);
  const auto mode = ParseCaptureMode(section.Raw("mode").text());
  if (!mode) {
    section.Reject("mode", R"(must be "clear", "digest" or "encrypted")");
  }
  if (mode == CaptureMode::kEncrypted && !has_key) {
    section.Reject("mode",
                   "is encrypted, so captureKeyEnv must name the variable "
                   "that holds the key");
  }
  CaptureSide side{.mode = mode.value_or(CaptureMode::kDigest)};
  side.clear.insert_range(section.OptionalStrings("clear"));
  return side;
}

}  // namespace

CaptureConfig CaptureConfig::Read(ConfigSection& root) {
  CaptureConfig config;
  const auto variable = root.OptionalString("captureKeyEnv");
  if (variable) {
    const auto key =
        ReadSecret(*variable).and_then([](const std::string& text) {
          return InContext("names a variable that holds no key",
                           CaptureKey::Parse(text));
        });
    if (key) {
      config.key = *key;
    } else {
      root.Reject("captureKeyEnv", key.error().message);
    }
  }
  if (!root.Has("capture")) return config;
  ConfigSection& tools = root.Section("capture");
  for (const json::Member& tool : root.Raw("capture").members()) {
    ConfigSection& rule = tools.Section(tool.key);
    const auto side = [&](std::string_view name) {
      return ReadSide(rule, name, variable.has_value());
    };
    config.rules[tool.key] =
        CaptureRule::Of(side("args"), side("result"), side("facts"));
  }
  return config;
}

}  // namespace custody
