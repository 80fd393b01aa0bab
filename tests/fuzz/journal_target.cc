// A segment of a gateway's journal. Each line of the input gets a checksum,
// unless it starts with "!", which stands for damage.

#include <utility>

#include "core/json/parse.h"
#include "core/json/write.h"
#include "platform/testing/memory_file_system.h"
#include "services/gateway/evidence/records.h"
#include "services/gateway/evidence/segment.h"
#include "tests/fuzz/target.h"

namespace custody::fuzz {
namespace {

constexpr char kPath[] = "/000001.journal";
constexpr char kKeyid[] = "key";

// If `record` is a `Record`, it must read back the same.
template <typename Record>
void CheckRoundTrip(json::Value record) {
  const auto read = Record::FromRecord(record);
  if (!read) return;
  json::Value written = json::Parse(read->ToRecord()).value();
  Expect(Record::FromRecord(written).value().ToRecord() == read->ToRecord(),
         "a record reads back the same");
}

// Returns the header and each record, and then appends `next`.
Result<std::vector<std::string>> Resume(FileSystem& files,
                                        std::string_view next) {
  const auto file =
      files.Open(kPath, OpenMode::kAppend, Access::kOwnerOnly).value();
  std::vector<std::string> records;
  ASSIGN_OR_RETURN(const auto header,
                   ResumeSegment(*file, kKeyid, [&](const json::Value& record) {
                     records.push_back(json::Compact(record));
                     CheckRoundTrip<Intent>(record);
                     CheckRoundTrip<SignedReceipt>(record);
                     return Status();
                   }));
  if (!header) {
    Expect(records.empty(), "no record comes before the header");
    return Fail("it has no header");
  }
  const json::Value written = header->ToJson();
  Expect(header->keyid == kKeyid &&
             json::Same(JournalHeader::FromJson(written)->ToJson(), written),
         "a header is for this key, and reads back the same");
  records.insert(records.begin(), json::Compact(written));
  RETURN_IF_ERROR(file->Append(SegmentLine(next)));
  return records;
}

bool Run(std::string_view input) {
  std::vector<std::string> lines;
  size_t sound = 0;
  for (const std::string_view line : Lines(input)) {
    const bool damaged = line.empty() || line.starts_with('!');
    sound += damaged ? 0 : 1;
    lines.push_back(damaged ? Format("{}\n", line) : SegmentLine(line));
  }
  // The last line has no line feed, as after a crash.
  lines.back().pop_back();
  MemoryFileSystem files;
  files.Put(kPath, Join(lines, ""));

  auto records = Resume(files, "[]");
  if (!records) return false;
  Expect(records->size() == sound, "damage to one line costs no other");
  records->emplace_back("[]");
  Expect(Resume(files, "[]").value() == *records,
         "a second recovery reads the same, and what the first one added");
  return true;
}

std::vector<std::string> Seeds() {
  const JournalHeader header{.keyid = kKeyid,
                             .stores = {.log = "log", .spent_store = "used"},
                             .id_secret = "secret",
                             .log_state = TreeState()};
  const Intent intent{.predicate = json::Object().Set("receiptId", "r"),
                      .model = "model",
                      .approval_id = "a",
                      .capture = CaptureMode::kDigest,
                      .salts = json::Object().Set("path", "00"),
                      .precommit = true};
  const SignedReceipt receipt{
      .id = "r", .envelope = json::Object(), .spent_leaf = "spent"};
  const std::string start = json::Compact(header.ToJson());
  return {Format("{}\n{}\n{}\n", start, intent.ToRecord(), receipt.ToRecord()),
          Format("{}\n!torn\n{}", start, receipt.ToRecord()),
          Format("{}\n!torn", start)};
}

}  // namespace

const Target kJournal = {"journal", Run, Seeds};

}  // namespace custody::fuzz
