#ifndef SERVICES_GATEWAY_CAPTURE_CONFIG_H_
#define SERVICES_GATEWAY_CAPTURE_CONFIG_H_

#include <optional>

#include "core/capture/commitment.h"
#include "core/capture/rule.h"
#include "platform/config/config_file.h"

namespace custody {

// `capture` and `captureKeyEnv` of gateway.json.
struct CaptureConfig {
  CaptureRules rules;
  std::optional<CaptureKey> key;

  static CaptureConfig Read(ConfigSection& root);

  const CaptureKey* key_if_any() const { return key ? &*key : nullptr; }
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_CAPTURE_CONFIG_H_
