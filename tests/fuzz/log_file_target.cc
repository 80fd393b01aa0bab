// A log file, as the log's store and as an auditor read it.

#include <absl/log/globals.h>

#include <algorithm>
#include <utility>

#include "platform/files/evidence_files.h"
#include "platform/files/files.h"
#include "platform/testing/memory_file_system.h"
#include "services/translog/file_store.h"
#include "tests/fuzz/target.h"

namespace custody::fuzz {
namespace {

constexpr char kPath[] = "/log.jsonl";

Result<std::vector<Hash>> AsAuditorReads(FileSystem& files) {
  std::vector<Hash> hashes;
  RETURN_IF_ERROR(ForEachLeaf(files, kPath, [&](const Leaf& leaf) {
    Expect(Leaf::FromLine(leaf.ToLine()).value().hash == leaf.hash,
           "a leaf reads back the same");
    hashes.push_back(leaf.hash);
    return Status();
  }));
  return hashes;
}

// Opens the store, and adds the leaves as one group.
Result<std::vector<Hash>> AsStoreReads(FileSystem& files,
                                       const std::vector<Leaf>& added = {}) {
  ASSIGN_OR_RETURN(const auto store, OpenFileStore(files, kPath));
  std::vector<Hash> hashes;
  const Status scanned = store->Exclusively([&]() -> Status {
    RETURN_IF_ERROR(store->Add({added}));
    RETURN_IF_ERROR(store->Sync());
    return store->Scan(0, store->size(),
                       [&](const Leaf& leaf) { hashes.push_back(leaf.hash); });
  });
  Expect(scanned.has_value(), "a store that opens can be used");
  return hashes;
}

bool Run(std::string_view input) {
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kError);
  MemoryFileSystem files;
  files.Put(kPath, input);
  auto leaves = AsAuditorReads(files);
  std::vector<Hash> copy;
  if (ReadLogCopy(files, kPath,
                  [&](const Hash& leaf) { copy.push_back(leaf); })) {
    copy.resize(std::min(copy.size(), leaves.value_or(copy).size()));
    Expect(leaves == copy, "a copy differs only by its last append");
  }
  const auto stored = AsStoreReads(files);
  Expect(leaves ? stored && *stored == *leaves : !stored,
         "the store and an auditor read the same leaves");
  Expect(ReadFile(files, kPath).value() +
                 ReadFile(files, Format("{}.torn", kPath)).value_or("") ==
             input,
         "opening loses no byte");
  if (!leaves) return false;

  const std::vector<Leaf> added = {Leaf::Of("spent"), Leaf::Of("receipt")};
  for (const Leaf& leaf : added) leaves->push_back(leaf.hash);
  Expect(AsStoreReads(files, added).value() == *leaves &&
             AsStoreReads(files).value() == *leaves &&
             AsAuditorReads(files).value() == *leaves,
         "an append follows the last whole group, for every reader");
  return true;
}

std::vector<std::string> Seeds() {
  const std::string hash = LeafHash("").Hex();
  return {"\"one\"\n\"spent\" \t\n\"\\ud800\\n\"\n\"torn\" \t\n\"tai",
          Format("\uFEFF{{\"hash\":\"{0}\"}}\r\n\r\n{{\"pruned\":\"{0}\"}}\n",
                 hash)};
}

}  // namespace

const Target kLogFile = {"log_file", Run, Seeds};

}  // namespace custody::fuzz
