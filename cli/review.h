#ifndef CLI_REVIEW_H_
#define CLI_REVIEW_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/approval/rule.h"
#include "core/approval/statement.h"
#include "core/base/result.h"
#include "core/json/value.h"
#include "platform/flags/command.h"
#include "platform/terminal/review.h"

namespace custody::cli {

// The flags that `approve` and `countersign` share.
struct ReviewFlags {
  std::string key_file;
  std::optional<std::string> receipt_file;
  std::optional<std::string> args;
  std::optional<std::string> args_file;
  std::vector<std::string> fields;
  bool yes = false;

  // Returns --receipt, which other ways of naming the call exclude.
  Flag AddTo(Command& command);

  // Completes `call` with the arguments and field mapping. With --receipt, all
  // of it comes from there.
  Result<CallUnderReview> Complete(CallUnderReview call) const;
};

}  // namespace custody::cli

#endif  // CLI_REVIEW_H_
