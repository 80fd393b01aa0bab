// Showing a person the complete call before their key signs it.

#ifndef PLATFORM_TERMINAL_REVIEW_H_
#define PLATFORM_TERMINAL_REVIEW_H_

#include <string>
#include <string_view>

#include "core/approval/statement.h"

namespace custody {

// A call that someone is asked to approve.
struct CallUnderReview {
  std::string principal;
  std::string agent;
  std::string tool;
  json::Value args;
  FieldMap fields;

  // Computed from the very values that Describe shows.
  Result<CallBinding> Bind() const;

  // Lines that are safe for a terminal.
  std::string Describe() const;

  // Shows the call and `terms` on standard error, and fails unless the person
  // answers yes, or `assume_yes`.
  Status Confirm(std::string_view terms, bool assume_yes) const;
};

}  // namespace custody

#endif  // PLATFORM_TERMINAL_REVIEW_H_
