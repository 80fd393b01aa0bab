#ifndef CORE_VERIFY_REPORT_H_
#define CORE_VERIFY_REPORT_H_

#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/json/value.h"

namespace custody {

struct Check {
  std::string name;  // Fixed: scripts and the public test vectors match on it.
  bool ok = false;
  std::string detail;  // For people. It may quote the receipt.
};

// The verdict on one bundle.
struct Report {
  std::vector<Check> checks;
  // As signed. Null unless a trusted issuer signed it and it is well formed.
  json::Value statement;

  bool ok() const;
  std::vector<std::string> FailedNames() const;
  json::Value ToJson() const;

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
