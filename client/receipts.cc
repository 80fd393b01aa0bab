#include "client/receipts.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "core/receipt/statement.h"
#include "platform/files/files.h"

namespace custody {
namespace {

struct Listing {
  std::vector<std::string> files;
  std::vector<std::string> missing;
};

Result<Listing> ListReceipts(std::span<const std::string> paths) {
  Listing listing;
  for (const std::string& path : paths) {
    const auto stamp = RealFileSystem().Stamp(path);
    if (!stamp || stamp->kind != FileKind::kDirectory) {
      (FailedWith(stamp, ErrorCode::kNotFound) ? listing.missing
                                               : listing.files)
          .push_back(path);
      continue;
    }
    ASSIGN_OR_RETURN(const auto entries, RealFileSystem().List(path));
    for (const auto& [name, kind] : entries) {
      if (kind == FileKind::kRegular && name.ends_with(".json") &&
          !name.ends_with(".authorization.json")) {
        listing.files.push_back(JoinPath(path, name));
      }
    }
  }
  return listing;
}

}  // namespace

Result<Report> VerifyFile(const Verifier& verifier, const std::string& path,
                          const json::Value* disclosure) {
  ASSIGN_OR_RETURN(const json::Value bundle,
                   ReadJsonFile(RealFileSystem(), path, kMaxBundleBytes));
  return InContext(path, verifier.Verify(bundle, disclosure));
}

Result<Summary> SummarizeReceipts(const Verifier& verifier,
                                  std::span<const std::string> paths) {
  ASSIGN_OR_RETURN(const Listing listing, ListReceipts(paths));
  Summary summary;
  if (listing.files.empty()) return summary;
  // A mistyped path must not hide behind the receipts of the others.
  for (size_t i = 0; i < listing.missing.size(); ++i) {
    summary.Add(
        listing.files.size() + i,
        {.receipt = listing.missing[i], .failures = {"path does not exist"}});
  }

  std::mutex mutex;
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < listing.files.size(); i = next++) {
      const std::string& path = listing.files[i];
      const auto text = ReadTextFile(RealFileSystem(), path, kMaxBundleBytes);
      SummaryRow row = SummarizeFile(verifier, NameOf(path),
                                     text ? std::string_view(*text) : "");
      const std::scoped_lock lock(mutex);
      summary.Add(i, std::move(row));
    }
  };
  {
    const size_t cores = std::min<size_t>(std::thread::hardware_concurrency(),
                                          listing.files.size());
    std::vector<std::jthread> others;
    for (size_t i = 1; i < cores; ++i) others.emplace_back(work);
    work();
  }
  return summary;
}

}  // namespace custody
