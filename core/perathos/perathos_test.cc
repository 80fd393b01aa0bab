#include <fstream>

#include "core/crypto/pem.h"
#include "core/crypto/private_key.h"
#include "core/json/write.h"
#include "core/perathos/hash.h"
#include "core/perathos/session.h"
#include "core/testing/testing.h"

namespace custody::perathos {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Verdict Judge(const std::vector<std::string>& lines, Options options = {}) {
  SessionChecker checker(std::move(options));
  for (const std::string& line : lines) checker.AddLine(line);
  return std::move(checker).Finish();
}

TEST(PerathosHashTest, WritesNumbersAndOrdersKeysAsPythonDoes) {
  EXPECT_EQ(
      perathos::Canonical(Json(
          "[1.0,-0.0,-0,0.00001,1e-7,1e16,1e15,0.0001,2.50,9007199254740993]")),
      "[1.0,-0.0,0,1e-05,1e-07,1e+16,1000000000000000.0,0.0001,2.5,"
      "9007199254740993]");
  EXPECT_EQ(perathos::Canonical(
                Json(R"({"\ud83d\ude00":0,"\uff5e":0,"2":0,"10":0})")),
            "{\"10\":0,\"2\":0,\"\uff5e\":0,\"\U0001F600\":0}");
}

class SessionTest : public testing::Test {
 protected:
  SessionTest() {
    Record(
        R"({"kind":"pre","cost":1.0,"id":9007199254740993,"guard":{"decision":"deny"}})");
    Record(R"({"kind":"checkpoint"})", &key_);
  }

  static std::string RawHex(const PrivateKey& key) {
    return ToHex(
        Must(DecodeEd25519Pem(key.public_key().ToPem(), KeyHalf::kPublic)));
  }

  void Record(std::string_view members, const PrivateKey* signer = nullptr) {
    json::Object receipt = json::Object()
                               .Set("agent", "a")
                               .Set("tool", "Bash")
                               .Set("args_hash", Hash().Hex())
                               .Set("result_hash", Hash().Hex())
                               .Set("status", "ok")
                               .Set("event", "Stop");
    for (const json::Value given = Json(members);
         const auto& [key, value] : given.members()) {
      receipt.Set(key, value);
    }
    receipt.Set("v", "perathos.receipt/v1")
        .Set("session_id", "s")
        .Set("seq", lines_.size() + 1)
        .Set("ts", "2027-01-15T12:00:00.000000Z")
        .Set("prev_hash", last_.Hex());
    if (signer != nullptr) receipt.Set("signer", RawHex(*signer));
    last_ = ReceiptHash(receipt);
    receipt.Set("receipt_hash", last_.Hex());
    if (signer != nullptr) {
      receipt.Set("signature",
                  json::Object()
                      .Set("algorithm", "ed25519")
                      .Set("verify_key", RawHex(*signer))
                      .Set("signature", ToHex(signer->Sign(last_.view()))));
    }
    lines_.push_back(json::Compact(receipt));
  }

  PrivateKey key_ = PrivateKey::Generate();
  Hash last_;
  std::vector<std::string> lines_;
};

TEST_F(SessionTest, AnHonestLogIsValidAndItsTailUnsealed) {
  Record(R"({"kind":"pre"})");
  const Verdict verdict = Judge(lines_, {.trusted_keys = {RawHex(key_)}});
  EXPECT_THAT(verdict.report.FailedNames(), IsEmpty());
  EXPECT_EQ(verdict.sealed_through, 2);
  EXPECT_EQ(verdict.unsealed_tail, 1);
  EXPECT_EQ(verdict.denied, 1);
}

TEST_F(SessionTest, CatchesAnEditADuplicateKeyAndACut) {
  std::vector<std::string> edited = lines_;
  edited[0].replace(edited[0].find("993"), 3, "992");
  EXPECT_THAT(Judge(edited).report.FailedNames(),
              ElementsAre("receipt_hash recomputes"));
  edited[0] = R"({"kind":"post",)" + lines_[0].substr(1);
  EXPECT_THAT(Judge(edited).report.FailedNames(),
              testing::Contains("every line is a JSON object"));
  EXPECT_THAT(Judge({lines_[0]}, {.allow_unsigned = true,
                                  .head = HeadWitness{2, last_.Hex()}})
                  .report.FailedNames(),
              ElementsAre("the head witness's checkpoint is in the log"));
}

TEST_F(SessionTest, CatchesAMisshapenFieldAndAResultOfADeniedCall) {
  Record(R"({"kind":"pre","tool_use_id":"1"})");
  Record(R"({"kind":"post","tool_use_id":"1"})");
  Record(R"({"kind":"pre","tool_use_id":"2","guard":{"decision":"deny"}})");
  EXPECT_THAT(Judge(lines_).report.FailedNames(), IsEmpty());
  Record(R"({"kind":"post","tool_use_id":"2"})");
  Record(R"({"kind":"pre","args_hash":7})");
  EXPECT_THAT(
      Judge(lines_).report.FailedNames(),
      ElementsAre("every field has its shape", "each post pairs with a pre"));
}

TEST_F(SessionTest, ASecondKeySealsNothing) {
  const PrivateKey other = PrivateKey::Generate();
  Record(R"({"kind":"checkpoint"})", &other);
  EXPECT_THAT(Judge(lines_).report.FailedNames(),
              ElementsAre("one key seals the session (no --key given)"));
  const Verdict pinned = Judge(lines_, {.trusted_keys = {RawHex(key_)}});
  EXPECT_THAT(pinned.report.FailedNames(),
              ElementsAre("every signer is a trusted key"));
  EXPECT_EQ(pinned.sealed_through, 2);
}

TEST(PerathosSampleTest, AgreesWithPerathosOnItsOwnLog) {
  if (!VectorsDirectory()) GTEST_SKIP() << "no public test vectors";
  std::vector<std::string> lines;
  std::ifstream file(VectorsDirectory().value() + "/perathos/session.jsonl");
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  const json::Value theirs = ReadVector("perathos/verification.json");
  const Verdict verdict =
      Judge(lines, {.head = Must(HeadWitness::FromJson(
                        ReadVector("perathos/session.head.json")))});
  EXPECT_THAT(verdict.report.FailedNames(), IsEmpty());
  EXPECT_EQ(verdict.signers, theirs["signers"].strings());
  EXPECT_EQ(verdict.sealed_through, theirs["sealed_through"].safe_integer());
  EXPECT_EQ(static_cast<int64_t>(verdict.denied),
            theirs["blocked"].safe_integer());
}

}  // namespace
}  // namespace custody::perathos
