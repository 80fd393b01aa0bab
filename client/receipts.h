// Verifying receipts that are in files.

#ifndef CLIENT_RECEIPTS_H_
#define CLIENT_RECEIPTS_H_

#include <span>
#include <string>

#include "client/receipt_list.h"
#include "core/base/result.h"
#include "core/capture/disclosure.h"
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
                                  std::span<const std::string> paths,
                                  const Progress& progress = nullptr);

// Reveals what the capture key of `trust` can, if one of its issuers signed the
// receipt. Nothing else about the receipt is checked.
Result<Revelation> RevealFile(const Trust& trust, const std::string& path,
                              bool include_salts);

// Where the issuer keeps the salts of the receipt at `path`.
std::string SaltsFileBeside(const std::string& path,
                            std::string_view receipt_id);

}  // namespace custody

#endif  // CLIENT_RECEIPTS_H_
