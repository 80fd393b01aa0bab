#ifndef CORE_BASE_VERSION_H_
#define CORE_BASE_VERSION_H_

#include <string_view>

namespace custody {

// The product's version, which is also a receipt's `issuer.version`.
inline constexpr std::string_view kVersion = "0.1.0";

}  // namespace custody

#endif  // CORE_BASE_VERSION_H_
