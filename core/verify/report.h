#ifndef CORE_VERIFY_REPORT_H_
#define CORE_VERIFY_REPORT_H_

#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/json/value.h"

namespace custody {

inline constexpr std::string_view kUpstreamKeyCheck =
    "upstream signature (upstream key)";
inline constexpr std::string_view kProviderSecretCheck =
    "upstream signature (provider secret)";

struct Check {
  std::string name;  // Fixed: scripts and the public test vectors match on it.
  bool ok = false;
  std::string detail;  // For people. It may quote the receipt.
  // It passed only in that the values it needs are committed to and withheld.
  bool committed = false;
};

// The verdict on one bundle.
struct Report {
  std::vector<Check> checks;
  // As signed. Null unless a trusted issuer signed it and it is well formed.
  json::Value statement;
  // What was not checked, and what else the reader should know.
  std::vector<std::string> notes;

  bool ok() const;
  std::vector<std::string> FailedNames() const;
  json::Value ToJson() const;

  void AddCommitted(std::string_view name, size_t withheld_values);
  // Each adds a check and returns whether it passed.
  bool Add(std::string_view name, bool passed, std::string detail = "");
  // A failure's detail is its error.
  template <typename T>
  bool Add(std::string_view name, const Result<T>& result,
           const std::string& detail = "") {
    return Add(name, result.has_value(),
               result ? detail : result.error().message);
  }
};

}  // namespace custody

#endif  // CORE_VERIFY_REPORT_H_
