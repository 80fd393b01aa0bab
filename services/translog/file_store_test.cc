#include "services/translog/file_store.h"

#include "platform/files/evidence_files.h"
#include "platform/files/files.h"
#include "platform/testing/test_runtime.h"
#include "services/translog/local_log.h"

namespace custody {
namespace {

constexpr char kPath[] = "/log.jsonl";

class FileStoreTest : public testing::Test {
 protected:
  std::unique_ptr<LocalLog> Open() {
    return std::make_unique<LocalLog>(
        test_.get(), Must(OpenFileStore(test_.files, kPath)), key_);
  }

  Result<LogProof> Append(LocalLog& log, std::string text) {
    return test_.loop.Run(log.Append({Leaf::Of(std::move(text))}));
  }

  TestRuntime test_;
  PrivateKey key_ = PrivateKey::Generate();
};

TEST_F(FileStoreTest, WritersThatShareAFileBuildOneTree) {
  const auto one = Open();
  const auto two = Open();
  std::vector<Task<Result<LogProof>>> appends;
  appends.reserve(200);
  for (int i = 0; i < 200; ++i) {
    appends.push_back(
        (i % 2 == 0 ? one : two)->Append({Leaf::Of(std::to_string(i))}));
  }
  const auto proofs = test_.RunAll(std::move(appends));
  const MemoryTree copy = Must(LoadLogCopy(test_.files, kPath));
  ASSERT_EQ(copy.size(), 200);
  for (const Result<LogProof>& proof : proofs) {
    const TreeState signed_state = Must(proof).head->tree;
    EXPECT_EQ(Must(Prover(copy).StateAt(signed_state.size)), signed_state);
  }
}

TEST_F(FileStoreTest, AGroupCutAtAnyByteIsSetAsideWhole) {
  Must(test_.loop.Run(Open()->Append({Leaf::Of("kept")})));
  const size_t kept = Must(ReadFile(test_.files, kPath)).size();
  Must(
      test_.loop.Run(Open()->Append({Leaf::Of("spent"), Leaf::Of("receipt")})));
  const std::string whole = Must(ReadFile(test_.files, kPath));
  for (size_t size = kept + 1; size < whole.size(); ++size) {
    test_.files.Put(kPath, whole.substr(0, size));
    EXPECT_EQ(Must(Append(*Open(), "next")).inclusion.leaf_index, 1) << size;
    EXPECT_THAT(Must(ReadFile(test_.files, "/log.jsonl.torn")),
                testing::EndsWith(whole.substr(kept, size - kept)));
  }
}

TEST_F(FileStoreTest, SyncsWhatADeadWriterLeftBeforeSigningIt) {
  Open();
  Must(Must(test_.files.Open(kPath, OpenMode::kAppend, Access::kDefault))
           ->Append("\"unsynced\"\n"));
  const TreeState signed_state = Must(test_.loop.Run(Open()->Head()))->tree;
  test_.files.Reboot(Outage::kPowerLoss);
  EXPECT_EQ(signed_state.size, 1);
  EXPECT_EQ(Must(test_.loop.Run(Open()->Head()))->tree, signed_state);
}

TEST_F(FileStoreTest, TakesNoMoreWritesAfterAFailedSync) {
  const auto log = Open();
  test_.files.FailOnceAfter(1, /*takes_effect=*/false);
  EXPECT_THAT(Append(*log, "a"), FailsWith("injected"));
  EXPECT_THAT(Append(*log, "b"), FailsWith("injected"));
  EXPECT_FALSE(log->healthy());
}

TEST_F(FileStoreTest, SignsNothingOverAFileThatWasReplaced) {
  const auto log = Open();
  Must(Append(*log, "a"));
  test_.files.Put(kPath, "\"b\"\n");
  EXPECT_THAT(Append(*log, "c"), FailsWith("replaced or cut"));
}

class IndexedFileTest : public FileStoreTest {
 protected:
  void SetUp() override {
    for (int i = 0; i < 2100; ++i) lines_ += Format("\"{:04}\"\n", i);
    test_.files.Put(kPath, lines_);
    whole_ = State();
  }

  TreeState State() { return Must(test_.loop.Run(Open()->Head()))->tree; }
  TreeState StateOfCopy() {
    const MemoryTree copy = Must(LoadLogCopy(test_.files, kPath));
    return Must(Prover(copy).StateAt(copy.size()));
  }
  void Overwrite(const std::string& path, std::string_view content) {
    const auto file =
        Must(test_.files.Open(path, OpenMode::kAppend, Access::kDefault));
    Must(file->Truncate(0));
    Must(file->Append(content));
  }

  std::string lines_;
  TreeState whole_;
};

TEST_F(IndexedFileTest,
       StartsWithoutReadingOldLeavesAndNeverServesAChangedOne) {
  Overwrite(kPath, "broken" + lines_.substr(6));
  const auto log = Open();
  EXPECT_EQ(Must(test_.loop.Run(log->Head()))->tree, whole_);
  EXPECT_EQ(Must(Append(*log, "0007")).inclusion.leaf_index, 7);
  EXPECT_THAT(test_.loop.Run(log->Scan(0, 2, [](const Leaf&) {})),
              FailsWith("leaf 0 of /log.jsonl has been changed"));
}

TEST_F(IndexedFileTest, MakesADamagedIndexAgain) {
  const std::string index = Must(ReadFile(test_.files, "/log.jsonl.index"));
  for (size_t at = 0; at < index.size(); at += 9001) {
    std::string flipped = index;
    flipped[at] = static_cast<char>(~flipped[at]);
    for (const std::string& damaged : {flipped, index.substr(0, at)}) {
      Overwrite("/log.jsonl.index", damaged);
      EXPECT_EQ(State(), whole_) << at;
      EXPECT_EQ(Must(ReadFile(test_.files, "/log.jsonl.index")), index);
    }
  }
}

TEST_F(IndexedFileTest, IgnoresTheIndexOfALogThatWasCutOrReplaced) {
  Overwrite(kPath, lines_.substr(0, size_t{7} * 1500));
  EXPECT_EQ(State(), StateOfCopy());
  test_.files.Put(kPath, "\"fork\"" + lines_.substr(6));
  EXPECT_EQ(State(), StateOfCopy());
}

TEST_F(FileStoreTest, ReadsAFileAsAnEditorLeftItAndNamesADamagedLine) {
  test_.files.Put(kPath, "\xEF\xBB\xBF\"a\"\r\n\r\n\"b\"\r\n\n");
  EXPECT_EQ(Must(Append(*Open(), "c")).inclusion.leaf_index, 2);
  test_.files.Put(kPath, "\"a\"\n\nbroken\n\"c\"\n");
  EXPECT_THAT(OpenFileStore(test_.files, kPath), FailsWith("/log.jsonl:3: "));
}

}  // namespace
}  // namespace custody
