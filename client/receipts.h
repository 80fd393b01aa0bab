// Verifying receipts that are in files.

#ifndef CLIENT_RECEIPTS_H_
#define CLIENT_RECEIPTS_H_

#include <span>
#include <string>

#include "core/base/result.h"
#include "core/verify/report.h"
#include "core/verify/summary.h"
#include "core/verify/verifier.h"

namespace custody {

// Fails if the file cannot be read or is not a bundle.
Result<Report> VerifyFile(const Verifier& verifier, const std::string& path,
                          const json::Value* disclosure = nullptr);

// Verifies files, and the receipts directly inside directories, on every core.
// Authorizations and symbolic links inside a directory are skipped.
Result<Summary> SummarizeReceipts(const Verifier& verifier,
                                  std::span<const std::string> paths);

}  // namespace custody

#endif  // CLIENT_RECEIPTS_H_
