#include "core/capture/concealment.h"

#include <random>

#include "core/capture/disclosure.h"
#include "core/capture/exposure.h"
#include "core/capture/note.h"
#include "core/capture/restoration.h"
#include "core/json/write.h"
#include "core/testing/cast.h"
#include "core/testing/testing.h"

namespace custody {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class ConcealmentTest : public testing::Test {
 protected:
  json::Value Receipt(const CaptureRule& rule, bool offered = true) {
    Concealment concealment(rule, &key_);
    const auto grant = Must(VerifiedGrant::Verify(
        Must(Cast::GrantOf({"pay"}).SignWith(cast_.principal)),
        cast_.MakeTrust().principals));
    first_ = concealment.ConcealDecision(
        DecisionPredicate(decision_, grant, "k"), decision_, offered);
    json::Value receipt = concealment.ConcealedReceipt(first_, conclusion_);
    salts_ = concealment.salts();
    return receipt;
  }

  static std::vector<std::string> Withheld(const json::Value& predicate) {
    std::vector<std::string> names;
    for (const Path& path : Must(ReadWithheldPaths(predicate))) {
      names.push_back(DisplayPath(path));
    }
    return names;
  }

  Cast cast_;
  const CaptureKey key_ = Must(CaptureKey::Parse(std::string(64, '0')));
  Decision decision_{.receipt_id = "r",
                     .tool = "pay",
                     .args = Json(R"({"amount":2500,"note":"SECRET"})")};
  Conclusion conclusion_{.execution =
                             Execution::Answered(Json(R"({"content":[]})"))};
  json::Value first_;
  json::Object salts_;
};

TEST_F(ConcealmentTest, AgreesWithTheFormatsExample) {
  const std::string salt = FromHex("000102030405060708090a0b0c0d0e0f").value();
  const json::Value commitment =
      key_.Encrypt(Json(R"({"note":"hi"})"), salt, std::string(kIvSize, '\0'),
                   "r", {"request", "args", "$rest"});
  EXPECT_EQ(commitment["sha256"].text(),
            "225197350d18dc279ec1632a93d39676f665c16260544a6c0a5a99c6e7bb62be");
  EXPECT_EQ(commitment["tag"].text(), "UjhF6B1DjNcHAx7UWbCywQ==");
}

TEST_F(ConcealmentTest, WithholdsEveryPartThatCanQuoteAPrivateValue) {
  decision_.facts.push_back(
      {.name = "f",
       .tool = "get",
       .args = Json(R"({"a":2500,"n":"SECRET","c":"constant"})"),
       .value = "SECRET",
       .result = "SECRET",
       .copied_arguments = {{"a", "amount"}, {"n", "note"}}});
  decision_.consumed_fact_ids = decision_.policy.errors = {"SECRET"};
  conclusion_.model = "SECRET";
  conclusion_.execution = Execution::Answered(Json(R"({"isError":true,"_meta":{
      "agent-custody/upstream-signature":{"provider":"github-delivery","rawBody":"SECRET",
      "signature":"SECRET","bind":"SECRET","deliveryId":"SECRET","SECRET":1}}})"));
  const json::Value receipt = Receipt(
      CaptureRule::Of(CaptureSide{CaptureMode::kDigest, {"amount"}},
                      CaptureSide{CaptureMode::kEncrypted, {"_meta"}}, {}));
  EXPECT_THAT(json::Compact(receipt), Not(HasSubstr("SECRET")));
  EXPECT_THAT(
      Withheld(receipt),
      ElementsAre("request.args.$rest", "facts.f.value", "facts.f.args.n",
                  "facts.f.resultDigest", "consumed.factIds", "policy.errors",
                  "model.id", "execution.result.$rest",
                  "execution.upstream.rawBody", "execution.upstream.signature",
                  "execution.upstream.bind", "execution.upstream.deliveryId"));
  EXPECT_EQ(receipt["execution"]["result"]["isError"].boolean(), true);
  EXPECT_EQ(salts_.size(), 2);
  EXPECT_THAT(ClearSides(receipt), IsEmpty());
}

TEST_F(ConcealmentTest,
       AnEnvelopeStaysInClearOnlyBesideThePublicCallThatItApproved) {
  const CaptureRule rule =
      CaptureRule::Of(CaptureSide(), CaptureSide{CaptureMode::kDigest}, {});
  decision_.approval = conclusion_.approval = ApprovalRecord{
      .envelope =
          Cast::ApprovalOf("pay", decision_.args).SignWith(cast_.first)};
  const auto shown = [](const json::Value& receipt) {
    return receipt["approval"]["envelope"].Has("payload");
  };
  EXPECT_TRUE(shown(Receipt(rule)));
  EXPECT_FALSE(shown(Receipt(rule, /*offered=*/false)));
  const json::Value hidden = Receipt(CaptureRule::Of({}, rule.result, {}));
  EXPECT_FALSE(shown(hidden));
  EXPECT_TRUE(json::Same(hidden["approval"]["envelope"],
                         first_["approval"]["envelope"]));
  conclusion_.approval->denial = "used";
  EXPECT_FALSE(shown(Receipt(rule)));
  conclusion_.authorization = json::Object();
  EXPECT_TRUE(shown(Receipt(rule)));
}

TEST_F(ConcealmentTest, WhateverIsConcealedComesBackWithItsDigest) {
  std::mt19937 random(7);
  const std::vector<std::string> keys = {"a",  "$rest", "_meta",   "isError",
                                         "10", "",      "$custody"};
  const json::Array values =
      Json(
          R"([null,true,9007199254740993,"\ud83d",[1.0],{"$rest":{}},"withheld"])")
          .items();
  const auto object = [&] {
    json::Object made;
    for (const std::string& key : keys) {
      if (random() % 2 == 0) made.Set(key, values[random() % values.size()]);
    }
    return made;
  };
  for (int round = 0; round < 300; ++round) {
    CaptureSide side{.mode = CaptureMode::kEncrypted};
    for (const json::Object listed = object();
         const json::Member& member : listed) {
      side.clear.insert(member.key);
    }
    decision_.args = object();
    conclusion_.execution = Execution::Answered(object());
    const json::Value receipt = Receipt(CaptureRule::Of(side, side, {}));
    const json::Value disclosure = Must(Reveal(receipt, &key_)).disclosure;
    const Restoration restored(receipt, Must(ReadWithheldPaths(receipt)),
                               &disclosure, nullptr);
    ASSERT_THAT(restored.RegionAt({}).sound, IsOk());
    EXPECT_TRUE(
        json::Same(restored.predicate()["request"]["args"], decision_.args));
    EXPECT_EQ(restored.DigestAt({"request", "args"}),
              receipt["request"]["argsDigest"].text());
    EXPECT_EQ(restored.DigestAt({"execution", "result"}),
              receipt["execution"]["resultDigest"].text());
  }
}

TEST(CaptureRuleTest, AnUnknownToolGetsTheStricterOfBothRules) {
  const CaptureRules rules = {
      {"pay", CaptureRule::Of(CaptureSide{CaptureMode::kDigest, {"a", "b"}},
                              CaptureSide(), {})},
      {"*", CaptureRule::Of(CaptureSide{CaptureMode::kEncrypted, {"b", "c"}},
                            {}, {})}};
  EXPECT_FALSE(CaptureRuleFor(rules, "pay", true).result.IsPrivate());
  const CaptureRule merged = CaptureRuleFor(rules, "pay", false);
  EXPECT_EQ(merged.args.mode, CaptureMode::kEncrypted);
  EXPECT_THAT(merged.args.clear, ElementsAre("b"));
  EXPECT_TRUE(merged.result.IsPrivate());
}

}  // namespace
}  // namespace custody
