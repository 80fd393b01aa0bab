#ifndef CORE_BASE_FORMAT_H_
#define CORE_BASE_FORMAT_H_

#include <format>
#include <string>
#include <string_view>

namespace custody {

std::string FormatArguments(std::string_view format, std::format_args args);

// std::format, with its implementation compiled once instead of in every file.
template <typename... Args>
std::string Format(std::format_string<const Args&...> format,
                   const Args&... args) {
  return FormatArguments(format.get(), std::make_format_args(args...));
}

// Joins a range of strings.
template <typename Range>
std::string Join(Range&& parts, std::string_view separator) {
  std::string joined;
  std::string_view before;
  for (const auto& part : parts) {
    joined += before;
    joined += part;
    before = separator;
  }
  return joined;
}

// Such as "16 MiB" or "1000 bytes".
std::string SizeText(size_t bytes);

}  // namespace custody

#endif  // CORE_BASE_FORMAT_H_
