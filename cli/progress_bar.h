#ifndef CLI_PROGRESS_BAR_H_
#define CLI_PROGRESS_BAR_H_

#include "client/receipt_list.h"

namespace custody::cli {

// Draws on standard error once the work has taken a moment, and erases itself
// at the end. Null unless that is a terminal.
Progress ProgressBar(const char* unit = "receipts");

}  // namespace custody::cli

#endif  // CLI_PROGRESS_BAR_H_
