// What both ends of the log's HTTP API (docs/log.md) agree on.

#ifndef SERVICES_TRANSLOG_HTTP_API_H_
#define SERVICES_TRANSLOG_HTTP_API_H_

#include <cstddef>
#include <string_view>

namespace custody {

inline constexpr size_t kMaxAppendBodyBytes = 65'536;

// Tells a leaf that is missing from a route that is.
inline constexpr std::string_view kNoSuchLeaf = "no leaf has that hash";

}  // namespace custody

#endif  // SERVICES_TRANSLOG_HTTP_API_H_
