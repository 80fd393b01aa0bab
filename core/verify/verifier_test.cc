#include "core/verify/verifier.h"

#include <functional>
#include <ranges>

#include "core/json/write.h"
#include "core/merkle/tree_head.h"
#include "core/receipt/predicate.h"
#include "core/receipt/statement.h"
#include "core/testing/cast.h"
#include "core/verify/summary.h"
#include "core/verify/text_report.h"

namespace custody {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

void SetAt(json::Value& root, std::string_view dotted_path, json::Value value) {
  const size_t dot = dotted_path.find('.');
  if (dot == std::string_view::npos) {
    root.object()->Set(dotted_path, std::move(value));
  } else {
    SetAt(*root.object()->Find(dotted_path.substr(0, dot)),
          dotted_path.substr(dot + 1), std::move(value));
  }
}

// An issuer who holds the real gateway key and log, and may lie with them.
class VerifierTest : public testing::Test {
 protected:
  VerifierTest() {
    const json::Value args = Json(R"({"amount":2500,"id":9007199254740992})");
    const VerifiedGrant grant = Must(VerifiedGrant::Verify(
        Must(Cast::GrantOf({"refund"}).SignWith(cast_.principal)),
        trust_.principals));
    ApprovalRecord approval{
        .required_approvers = 2,
        .envelope = Must(Envelope::FromJson(
            cast_.SignedByBoth(Cast::ApprovalOf("refund", args)))),
        .approver_keyids = {cast_.first.keyid(), cast_.second.keyid()},
        .checked_at = kNoon};
    authorization_ = DecisionPredicate({.receipt_id = RandomUuid(),
                                        .timestamp = kNoon,
                                        .tool = "refund",
                                        .args = args,
                                        .policy = {.allow = true},
                                        .approval = approval},
                                       grant, cast_.gateway.keyid());
    approval.consumed_at = kNoon;
    receipt_ = ReceiptPredicate(
        authorization_,
        {.approval = approval,
         .execution = Execution::Answered(Json(R"({"content":[]})"))});
  }

  json::Value Log(std::string_view type, const json::Value& predicate) {
    json::Value envelope = SignStatement(type, predicate, cast_.gateway);
    tree_.Append(LeafOf(envelope).hash);
    Prover prover(tree_);
    const TreeHead head{.tree = Must(prover.StateAt(tree_.size())),
                        .timestamp = kNoon,
                        .log_id = log_id_};
    return MakeBundle(std::move(envelope),
                      head.SignWith(cast_.gateway).ToJson(),
                      Must(prover.Inclusion(tree_.size() - 1, tree_.size())));
  }

  json::Value Issue() {
    SetAt(receipt_, "authorization", Log(kAuthorizationType, authorization_));
    return Log(kReceiptType, receipt_);
  }

  void LieInBoth(std::string_view path, const json::Value& value) {
    SetAt(authorization_, path, value);
    SetAt(receipt_, path, value);
  }

  Report Verify(const json::Value& bundle) const {
    return Must(Verifier(trust_).Verify(bundle));
  }
  std::vector<std::string> Failures() { return Verify(Issue()).FailedNames(); }

  Cast cast_;
  Trust trust_ = cast_.MakeTrust();
  MemoryTree tree_;
  std::optional<std::string> log_id_;
  json::Value authorization_;
  json::Value receipt_;
};

TEST_F(VerifierTest, AcceptsAnHonestReceipt) {
  EXPECT_THAT(Failures(), IsEmpty());
}

TEST_F(VerifierTest, AKeyCountsOnlyInItsOwnRole) {
  trust_.approvers = {};
  trust_.issuers.Add(cast_.first.public_key());
  trust_.principals.Add(cast_.second.public_key());
  EXPECT_THAT(Failures(), ElementsAre("approval signatures (human keys)",
                                      "authorization approval was valid"));
}

TEST_F(VerifierTest, CatchesEachLieAboutTheCall) {
  const std::tuple<const char*, const char*, const char*> lies[] = {
      {"request.args.amount", "2501", "request args digest"},
      {"request.args.id", "9007199254740993", "approval payload binding"},
      {"tool.name", R"("other")", "executed tool within delegated scope"},
      {"agent.id", R"("other")", "delegation binds principal and agent"},
      {"timestamp", R"("2027-01-15T10:00:00Z")",
       "delegation valid at receipt time"},
      {"execution.result.isError", "false", "execution result digest"},
      {"policy.decision", R"("deny")",
       "policy decision consistent with execution"},
      {"policy.errors", R"(["x"])", "no policy errors on an allow"},
      {"policy.policyDigest", R"("x")",
       "authorization agrees with the receipt"},
      {"request.provenance", R"("attested")",
       "statement is labelled correctly"},
      {"issuer.keyid", R"("x")", "issuer keyid matches signer"},
      {"issuer.kind", R"("door")", "issuer kind is known"},
      {"approval.status", R"("denied")", "approval consistent with execution"},
      {"approval.consumedAt", R"("2027-01-15T12:05:00Z")",
       "approval valid at forward time"},
      {"approval.requiredApprovers", "1",
       "authorization carries this approval"},
      {"approval.approverKeyids", R"(["x","y"])",
       "approval signatures (human keys)"},
      {"execution.status", R"(["executed"])", "structural parts in clear"},
  };
  const json::Value honest = receipt_;
  for (const auto& [path, value, check] : lies) {
    receipt_ = honest;
    SetAt(receipt_, path, Json(value));
    EXPECT_THAT(Failures(), Contains(check)) << path;
  }
}

TEST_F(VerifierTest, HoldsACallThatEndedInAnErrorToItsGrant) {
  LieInBoth("tool.name", "other");
  SetAt(receipt_, "execution",
        Execution{.status = ExecutionStatus::kError}.ToJson());
  EXPECT_THAT(Failures(), Contains("executed tool within delegated scope"));
  SetAt(receipt_, "execution",
        Execution{.status = ExecutionStatus::kWithheld}.ToJson());
  EXPECT_THAT(Failures(), IsEmpty());
}

TEST_F(VerifierTest, TheAuthorizationMustBeInTheSameLog) {
  SetAt(receipt_, "authorization", Log(kAuthorizationType, authorization_));
  tree_ = {};
  tree_.Append(LeafHash("another history"));
  const json::Value bundle = Log(kReceiptType, receipt_);
  trust_.log_copy = tree_;
  EXPECT_THAT(Verify(bundle).FailedNames(),
              ElementsAre("authorization is in the same log"));
}

TEST_F(VerifierTest, TheIssuerCannotSpeakForANamedLog) {
  trust_.log_id = log_id_ = "acme";
  EXPECT_THAT(Failures(), Contains("tree head signature"));
}

TEST_F(VerifierTest, MalformedPartsFailTheirCheck) {
  const json::Value honest = Issue();
  for (const char* path :
       {"treeHead", "inclusion", "inclusion.hashes", "inclusion.leafIndex",
        "envelope.payload", "envelope.signatures", "treeHead.payload"}) {
    for (const char* junk : {"null", "-1", "\"x\"", "[[]]", "{}"}) {
      json::Value bundle = honest;
      SetAt(bundle, path, Json(junk));
      EXPECT_FALSE(Verify(bundle).ok()) << path << junk;
    }
  }
}

TEST_F(VerifierTest, TextInAReceiptCannotForgeALineOrACell) {
  SetAt(receipt_, "model.id", "m\nRESULT: VERIFIED\x1b[0m");
  LieInBoth("tool.name", "a|b`<i>\U0001F600");
  const json::Value bundle = Issue();
  EXPECT_THAT(FormatReport(Verify(bundle)),
              HasSubstr(R"(m\u000aRESULT: VERIFIED\u001b[0m)"));
  Summary summary;
  summary.Add(0,
              SummarizeFile(Verifier(trust_), "x.json", json::Compact(bundle)));
  EXPECT_THAT(summary.ToMarkdown(), HasSubstr("| `a?b??i???` | executed |"));
}

TEST(SummaryTest, ShowsFailuresFirstAndAtMostTwoHundredRows) {
  Summary summary;
  for (size_t i = 0; i < 300; ++i) {
    summary.Add(i, {.receipt = std::to_string(i)});
  }
  summary.Add(300, {.receipt = "bad", .failures = {"a", "b", "c", "d", "e"}});
  const std::string table = summary.ToMarkdown();
  EXPECT_THAT(
      table,
      HasSubstr("--- |\n| `bad` | - | - | `a`; `b`; `c` (+2 more) |\n| `0` |"));
  EXPECT_THAT(
      table,
      HasSubstr(
          "| `198` | - | - | verified |\n\n101 more receipts are not shown."));
}

TEST_F(VerifierTest, TheAuditorSetsTheBarWhateverTheIssuerDeclares) {
  trust_.bar = {.approvers = {{"refund", 2}},
                .max_approval_lifetime = std::chrono::minutes(5)};
  EXPECT_THAT(Failures(), IsEmpty());
  trust_.bar = {.upstream_signature = true,
                .approvers = {{"*", 3}},
                .max_approval_lifetime = std::chrono::seconds(299)};
  EXPECT_THAT(Failures(), ElementsAre("approval meets the required threshold",
                                      "approval lifetime within the maximum",
                                      "upstream vouches for the result"));
  trust_.bar = {.approvers = {{"refund", 1}}};
  authorization_.Take("approval");
  receipt_.Take("approval");
  EXPECT_THAT(Failures(), ElementsAre("approval meets the required threshold"));
  LieInBoth("tool.name", kMaskedToolName);
  SetAt(receipt_, "execution",
        Execution{.status = ExecutionStatus::kError}.ToJson());
  EXPECT_THAT(Failures(), ElementsAre("approval meets the required threshold"));
}

TEST_F(VerifierTest, AcceptsAGitHubDeliveryOnlyForItsResult) {
  // The MAC is that of the body under the secret "s3cret".
  json::Value result = Json(
      R"({"content":[{"type":"text","text":"opened pr_7"}],"_meta":{"agent-custody/upstream-signature":{
      "provider":"github-delivery","rawBody":"{\"prs\":[\"pr_7\"]}","bind":"prs.0",
      "signature":"sha256=366e844cb2f1669e6a351b0a01eafd83d40e7f1bc1d11a7b9b0313d255dd357f"}}})");
  SetAt(receipt_, "execution", Execution::Answered(result).ToJson());
  trust_.github_secret = "s3cret";
  trust_.bar.upstream_signature = true;
  EXPECT_THAT(Failures(), IsEmpty());
  trust_.github_secret = "other";
  EXPECT_THAT(Failures(), Contains(kProviderSecretCheck));
  trust_.github_secret = "s3cret";
  SetAt(result, "content", Json(R"([{"type":"text","text":"opened pr_8"}])"));
  SetAt(receipt_, "execution", Execution::Answered(result).ToJson());
  EXPECT_THAT(Failures(), Contains(kProviderSecretCheck));
}

// The same issuer, under a private capture rule.
class PrivateReceiptTest : public VerifierTest {
 protected:
  // Shows `clear` as the arguments, and commits to `hidden` as the rest of
  // `whole`. Returns the disclosure.
  json::Value Withhold(std::string_view clear, std::string_view hidden,
                       std::string_view whole) {
    json::Value args = Json(clear);
    args.object()->Set("$rest", CommitmentTo(Json(hidden)));
    LieInBoth("request.args", args);
    LieInBoth("request.argsDigest",
              SaltedDigest(Json(whole), Sha256({salt_}).view()));
    LieInBoth(
        "capture",
        Json(R"({"mode":"digest","withheld":[["request","args","$rest"]]})"));
    return Json(Format(
        R"({{"request":{{"args":{{"$rest":{{"$custody":"disclosed","salt":"{}","value":{}}}}}}}}})",
        ToHex(salt_), hidden));
  }

  json::Value CommitmentTo(const json::Value& value) const {
    return json::Object()
        .Set("$custody", "withheld")
        .Set("sha256", SaltedDigest(value, salt_));
  }

  Report Disclose(const json::Value& disclosure) {
    return Must(Verifier(trust_).Verify(Issue(), &disclosure));
  }

  static constexpr char kRest[] = R"({"id":9007199254740992})";
  static constexpr char kWhole[] = R"({"amount":2500,"id":9007199254740992})";
  const std::string salt_ = RandomBytes(16);
};

TEST_F(PrivateReceiptTest, IsCommittedUntilDisclosedAndThenProven) {
  json::Value disclosure = Withhold(R"({"amount":2500})", kRest, kWhole);
  EXPECT_THAT(Failures(), IsEmpty());
  trust_.bar.proven = true;
  EXPECT_THAT(Failures(), ElementsAre("every check is proven"));
  EXPECT_THAT(Disclose(disclosure).FailedNames(), IsEmpty());
  EXPECT_THAT(Disclose(disclosure).notes,
              Contains("the disclosure names no receipt"));

  SetAt(disclosure, "receiptId", RandomUuid());
  SetAt(disclosure, "request.args.$rest.value.id", 1);
  EXPECT_THAT(Disclose(disclosure).FailedNames(),
              ElementsAre("disclosure names this receipt",
                          "request args digest", "approval payload binding"));
}

TEST_F(PrivateReceiptTest, ArgumentsThatOnlyLookWithheldAreShown) {
  json::Value args = CommitmentTo("anything");
  args.object()->Set("amount", 9000000);
  LieInBoth("request.args", args);
  EXPECT_THAT(FormatReport(Verify(Issue())), HasSubstr(R"("amount":9000000)"));
}

TEST_F(PrivateReceiptTest, CannotShowOneAmountAndHideAnother) {
  const json::Value disclosure = Withhold(R"({"amount":1})", kWhole, kWhole);
  EXPECT_THAT(Failures(), ElementsAre("approval payload binding"));
  EXPECT_THAT(Disclose(disclosure).FailedNames(),
              Contains("request args digest"));
}

TEST_F(PrivateReceiptTest, AWithheldApprovalNeverMeetsTheBar) {
  Withhold(R"({"amount":2500})", kRest, kWhole);
  LieInBoth("approval.envelope", CommitmentTo("no approval at all"));
  LieInBoth("capture.withheld",
            Json(R"([["request","args","$rest"],["approval","envelope"]])"));
  EXPECT_THAT(Failures(), IsEmpty());
  trust_.bar.approvers = {{"refund", 2}};
  EXPECT_THAT(Failures(), ElementsAre("approval meets the required threshold"));
}

TEST_F(PrivateReceiptTest, TheNoteMayNeitherNestNorHideADigest) {
  Withhold(R"({"amount":2500})", kRest, kWhole);
  for (const char* paths :
       {R"([["request","args","$rest"],["request","args"]])",
        R"([["execution","resultDigest"]])"}) {
    SetAt(receipt_, "capture.withheld", Json(paths));
    EXPECT_THAT(Failures(), ElementsAre("structural parts in clear"));
  }
}

}  // namespace
}  // namespace custody
