// Copying the receipts that are safe to publish.

#ifndef CLIENT_EXPORT_H_
#define CLIENT_EXPORT_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "client/receipt_list.h"
#include "core/base/instant.h"
#include "core/base/result.h"
#include "core/verify/verifier.h"

namespace custody {

struct ExportOptions {
  std::string receipts_dir;
  std::string out_dir;  // Created with the first copy.
  std::optional<Instant> since;
  // Also copy receipts that hold arguments, results or facts in clear.
  bool allow_clear = false;
};

struct ExportResult {
  size_t copied = 0;
  size_t refused = 0;
  size_t skipped = 0;
  bool copied_plain_values = false;

  bool ok() const { return copied > 0 && refused == 0; }
};

// Takes a line for each file, some at a time, in order of name. They are safe
// for a terminal. May be null.
using ExportLines = std::function<Status(std::string_view lines)>;

// Writes exactly the bytes that it verified, and never through a link. Fails
// only if the directories are unfit or `print` fails.
Result<ExportResult> ExportReceipts(const Verifier& verifier,
                                    const ExportOptions& options,
                                    const ExportLines& print = nullptr,
                                    const Progress& progress = nullptr);

}  // namespace custody

#endif  // CLIENT_EXPORT_H_
