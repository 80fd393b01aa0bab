// An Inbox's views, for a terminal.

#ifndef SERVICES_APPROVALS_COMMANDS_REQUEST_TEXT_H_
#define SERVICES_APPROVALS_COMMANDS_REQUEST_TEXT_H_

#include <string>

#include "platform/terminal/review.h"

namespace custody {

// The call in a view. Its arguments are null if they have been erased.
Result<CallUnderReview> CallIn(const json::Value& view);

// One line, and the line to put above such lines. Both are safe to print.
std::string RequestRow(const json::Value& view, Instant now);
std::string RequestHeading();

// Its status, who has signed, the time left and any earlier run.
std::string DescribeStanding(const json::Value& view, Instant now);

}  // namespace custody

#endif  // SERVICES_APPROVALS_COMMANDS_REQUEST_TEXT_H_
