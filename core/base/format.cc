#include "core/base/format.h"

namespace custody {

std::string FormatArguments(std::string_view format, std::format_args args) {
  return std::vformat(format, args);
}

}  // namespace custody
