#include <ranges>
#include <utility>

#include "core/crypto/private_key.h"
#include "services/gateway/evidence/evidence_store.h"
#include "services/gateway/evidence/file_journal.h"
#include "services/gateway/evidence/receipt_files.h"
#include "services/gateway/evidence/segment.h"

namespace custody {
namespace {

class EvidenceDirectory final : public EvidenceStore {
 public:
  EvidenceDirectory(Runtime runtime, const std::string& directory)
      : runtime_(runtime),
        receipts_(runtime.files, directory),
        directory_(directory),
        journals_(JournalsDirectory(directory)) {}

  Task<Result<std::unique_ptr<Journal>>> CreateJournal(
      JournalHeader header) override {
    co_return FileJournal::Create(runtime_, receipts_,
                                  JoinPath(journals_, RandomUuid()),
                                  std::move(header));
  }

  Task<Result<std::vector<std::string>>> FindOrphans() override {
    CO_ASSIGN_OR_RETURN(const auto entries, runtime_.files.List(journals_));
    std::vector<std::string> names;
    for (const DirectoryEntry& entry : entries) {
      if (entry.kind == FileKind::kDirectory) {
        names.push_back(JoinPath(journals_, entry.name));
      }
    }
    co_return names;
  }

  Task<Result<std::unique_ptr<Journal>>> Adopt(std::string name,
                                               std::string keyid,
                                               Visitor visit) override {
    co_return FileJournal::Adopt(runtime_, receipts_, name, keyid, visit);
  }

  Task<Result<json::Value>> Read(std::string id, BundleKind kind) override {
    co_return receipts_.Read(id, kind);
  }

  Task<Result<EvidenceContents>> List() override {
    EvidenceContents contents;
    CO_ASSIGN_OR_RETURN(const auto entries, runtime_.files.List(directory_));
    for (const DirectoryEntry& entry : entries) {
      const std::string id = entry.name.substr(0, entry.name.find('.'));
      for (const BundleKind kind :
           {BundleKind::kReceipt, BundleKind::kAuthorization}) {
        if (IsUuid(id) && entry.name == NameOf(receipts_.PathOf(id, kind))) {
          contents.bundles.emplace_back(id, kind);
        }
      }
    }
    const auto journals = co_await FindOrphans();
    if (FailedWith(journals, ErrorCode::kNotFound)) co_return contents;
    CO_RETURN_IF_ERROR(StatusOf(journals));
    for (const std::string& directory : *journals) {
      JournalContents& journal = contents.journals.emplace_back();
      journal.readable = InContext(directory, Peek(directory, journal));
      if (journal.readable && journal.header.keyid.empty()) {
        contents.journals.pop_back();
      }
    }
    co_return contents;
  }

  std::string PlaceOf(std::string_view id) const override {
    return receipts_.PathOf(id, BundleKind::kReceipt);
  }

 private:
  Status Peek(const std::string& directory, JournalContents& journal) const {
    ASSIGN_OR_RETURN(const auto numbers,
                     ListSegments(runtime_.files, directory));
    // Last of all the oldest, whose header says where a recovery starts.
    for (const uint64_t number : numbers | std::views::reverse) {
      ASSIGN_OR_RETURN(const auto file,
                       runtime_.files.Open(SegmentPath(directory, number),
                                           OpenMode::kRead, Access::kDefault));
      ASSIGN_OR_RETURN(
          const SegmentEnds read,
          ReadSegment(*file, std::nullopt, [&](const json::Value& record) {
            journal.receipt_ids.emplace_back(
                record.Has("intent") ? record["intent"]["receiptId"].text()
                                     : record["receipt"].text());
            return Status();
          }));
      if (read.header) journal.header = *read.header;
    }
    return {};
  }

  const Runtime runtime_;
  const ReceiptFiles receipts_;
  const std::string directory_;
  const std::string journals_;
};

}  // namespace

std::string JournalsDirectory(const std::string& receipts_dir) {
  return JoinPath(receipts_dir, "journal");
}

std::unique_ptr<EvidenceStore> EvidenceInDirectory(
    Runtime runtime, const std::string& receipts_dir) {
  return std::make_unique<EvidenceDirectory>(runtime, receipts_dir);
}

Result<std::unique_ptr<EvidenceStore>> OpenEvidenceDirectory(
    Runtime runtime, const std::string& receipts_dir, bool with_salts) {
  RETURN_IF_ERROR(
      CreateDirectories(runtime.files, receipts_dir, Access::kDefault));
  RETURN_IF_ERROR(CreateDirectories(
      runtime.files, JournalsDirectory(receipts_dir), Access::kOwnerOnly));
  if (with_salts) {
    RETURN_IF_ERROR(
        ReceiptFiles(runtime.files, receipts_dir).PrepareForSalts());
  }
  return EvidenceInDirectory(runtime, receipts_dir);
}

}  // namespace custody
