// The verdict on many receipts, as a Markdown table for a pull request.

#ifndef CORE_VERIFY_SUMMARY_H_
#define CORE_VERIFY_SUMMARY_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/verify/verifier.h"

namespace custody {

inline constexpr std::string_view kSummaryMarker = "<!-- agent-custody -->";

// The verdict on one file. It holds signed fields and fixed text, and never
// quotes an unverified file.
struct SummaryRow {
  std::string receipt;
  std::string tool = "-";
  std::string status = "-";
  std::vector<std::string> failures;
  bool self_reported = false;  // By an SDK.
};

// The names of the failed checks, and of one more if the file is not named for
// its receipt.
std::vector<std::string> FailuresOfFile(const Report& report,
                                        std::string_view file_name);

// `text` is the content of the file named `file_name`.
SummaryRow SummarizeFile(const Verifier& verifier, std::string_view file_name,
                         std::string_view text);

// Keeps the counts, and only as many rows as the table shows.
class Summary {
 public:
  // Rows may arrive in any order; `position` gives theirs in the table.
  void Add(size_t position, SummaryRow row);

  // The table then says how far the log copy was searched for other uses.
  void NoteSingleUseCheck(uint64_t log_size) { single_use_size_ = log_size; }

  // True if there is at least one receipt and all of them verify.
  bool ok() const { return total_ > 0 && failed_ == 0; }
  std::string ToMarkdown() const;

 private:
  size_t total_ = 0;
  size_t failed_ = 0;
  size_t self_reported_ = 0;
  std::optional<uint64_t> single_use_size_;
  // By whether it verified, then position, so that failures come first.
  std::map<std::pair<bool, size_t>, SummaryRow> shown_;
};

}  // namespace custody

#endif  // CORE_VERIFY_SUMMARY_H_
