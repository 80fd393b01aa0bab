// Comes before each of our files in the WebAssembly build, and closes the gaps
// between Emscripten's C++ library and the native one.

#ifndef TOOLS_WASM_PRELUDE_H_
#define TOOLS_WASM_PRELUDE_H_

#include <version>

// These iterators are plain pointers natively, and clang-tidy has us spell
// them so.
#undef _LIBCPP_ABI_USE_WRAP_ITER_IN_STD_ARRAY
#undef _LIBCPP_ABI_USE_WRAP_ITER_IN_STD_STRING_VIEW

#if _LIBCPP_VERSION < 200000
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string>

namespace std {

// Enough for core/json, which passes only numbers that it has already parsed.
inline from_chars_result from_chars(const char* first, const char* last,
                                    double& value) {
  const double nearest = strtod(string(first, last).c_str(), nullptr);
  if (isinf(nearest)) return {last, errc::result_out_of_range};
  value = nearest;
  return {last, errc()};
}

}  // namespace std
#endif

#ifndef __cpp_lib_ranges_iota
namespace std::ranges {

template <typename Range, typename Value>
void iota(Range& range, Value value) {
  for (auto& element : range) element = value++;
}

}  // namespace std::ranges
#endif

#endif  // TOOLS_WASM_PRELUDE_H_
