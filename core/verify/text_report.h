#ifndef CORE_VERIFY_TEXT_REPORT_H_
#define CORE_VERIFY_TEXT_REPORT_H_

#include <string>

#include "core/verify/report.h"

namespace custody {

// A PASS or FAIL line for each check.
std::string FormatChecks(const Report& report);

// The report for a terminal. No text in a receipt can forge a line of it.
std::string FormatReport(const Report& report);

}  // namespace custody

#endif  // CORE_VERIFY_TEXT_REPORT_H_
