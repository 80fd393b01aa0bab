// Finding receipt files, and working through many of them.

#ifndef CLIENT_RECEIPT_LIST_H_
#define CLIENT_RECEIPT_LIST_H_

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "core/base/result.h"

namespace custody {

// The names of the receipts directly inside a directory, sorted. Authorizations
// and symbolic links are left out.
Result<std::vector<std::string>> ReceiptNames(const std::string& directory);

// Is told, by one thread at a time, how many files are done. May be null.
using Progress = std::function<void(size_t done, size_t total)>;

// Calls `work` for each index below `count`, on every core.
void ForEachOnAllCores(size_t count, const std::function<void(size_t)>& work,
                       const Progress& progress);

}  // namespace custody

#endif  // CLIENT_RECEIPT_LIST_H_
