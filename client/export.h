// Copying the receipts that are safe to publish.

#ifndef CLIENT_EXPORT_H_
#define CLIENT_EXPORT_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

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
  std::vector<std::string> lines;  // One for each file, in order of name.
  size_t copied = 0;
  size_t refused = 0;
  size_t skipped = 0;
  bool copied_plain_values = false;

  bool ok() const { return copied > 0 && refused == 0; }

  // The lines and the counts, safe for a terminal.
  std::string ToText() const;
};

// Writes exactly the bytes that it verified, and never through a link. Fails
// only if the directories are unfit.
Result<ExportResult> ExportReceipts(const Verifier& verifier,
                                    const ExportOptions& options,
                                    const Progress& progress = nullptr);

}  // namespace custody

#endif  // CLIENT_EXPORT_H_
