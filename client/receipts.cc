#include "client/receipts.h"

#include <mutex>
#include <utility>
#include <vector>

#include "core/dsse/envelope.h"
#include "core/json/parse.h"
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
    ASSIGN_OR_RETURN(const auto names, ReceiptNames(path));
    for (const std::string& name : names) {
      listing.files.push_back(JoinPath(path, name));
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
                                  std::span<const std::string> paths,
                                  const Progress& progress) {
  ASSIGN_OR_RETURN(const Listing listing, ListReceipts(paths));
  Summary summary;
  if (listing.files.empty()) return summary;
  if (const Trust& trust = verifier.trust();
      trust.bar.single_use && trust.log_copy && *trust.log_copy) {
    summary.NoteSingleUseCheck((*trust.log_copy)->size());
  }
  // A mistyped path must not hide behind the receipts of the others.
  for (size_t i = 0; i < listing.missing.size(); ++i) {
    summary.Add(
        listing.files.size() + i,
        {.receipt = listing.missing[i], .failures = {"path does not exist"}});
  }

  std::mutex mutex;
  const auto work = [&](size_t i) {
    const std::string& path = listing.files[i];
    const auto text = ReadTextFile(RealFileSystem(), path, kMaxBundleBytes);
    SummaryRow row = SummarizeFile(verifier, NameOf(path),
                                   text ? std::string_view(*text) : "");
    const std::scoped_lock lock(mutex);
    summary.Add(i, std::move(row));
  };
  ForEachOnAllCores(listing.files.size(), work, progress);
  return summary;
}

std::string SaltsFileBeside(const std::string& path,
                            std::string_view receipt_id) {
  return JoinPath(ParentOf(path), Format("salts/{}.json", receipt_id));
}

Result<Revelation> RevealFile(const Trust& trust, const std::string& path,
                              bool include_salts) {
  FileSystem& files = RealFileSystem();
  ASSIGN_OR_RETURN(const json::Value bundle,
                   ReadJsonFile(files, path, kMaxBundleBytes));
  const auto signer = Envelope::FromJson(bundle["envelope"])
                          .and_then([&](const Envelope& envelope) {
                            return FirstSigner(envelope, trust.issuers);
                          });
  if (!signer) {
    return Fail(
        "the bundle is not signed by the issuer key given ({}); nothing is "
        "revealed",
        signer.error().message);
  }
  const json::Value statement = PeekStatement(bundle["envelope"]);
  const std::string_view id = statement["predicate"]["receiptId"].text();
  if (!IsUuid(id)) return Fail("{} holds no receipt", path);
  Result<json::Value> salts;
  if (include_salts) salts = ReadJsonFile(files, SaltsFileBeside(path, id));
  if (FailedWith(salts, ErrorCode::kNotFound)) salts = nullptr;
  RETURN_IF_ERROR(StatusOf(salts));
  return Reveal(statement["predicate"],
                trust.capture_key ? &*trust.capture_key : nullptr,
                (*salts)["salts"]);
}

}  // namespace custody
