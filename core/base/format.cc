#include "core/base/format.h"

namespace custody {

std::string FormatArguments(std::string_view format, std::format_args args) {
  return std::vformat(format, args);
}

std::string SizeText(size_t bytes) {
  constexpr size_t kMebibyte = size_t{1} << 20;
  return bytes % kMebibyte == 0 ? Format("{} MiB", bytes / kMebibyte)
                                : Format("{} bytes", bytes);
}

}  // namespace custody
