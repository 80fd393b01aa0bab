#include "core/approval/ambiguity.h"
#include "core/approval/money.h"
#include "core/approval/verify.h"
#include "core/json/write.h"
#include "core/testing/cast.h"

namespace custody {
namespace {

class ApprovalTest : public testing::Test {
 protected:
  Result<SignedApproval> Signed(const json::Value& envelope,
                                int required = 2) const {
    return SignedApproval::Verify(envelope, cast_.MakeTrust().approvers,
                                  required);
  }

  Result<VerifiedApproval> Verify(
      const json::Value& args, Instant now = kNoon,
      std::optional<std::chrono::seconds> cap = std::nullopt) const {
    const CallView call{.principal = "user_1",
                        .agent = "support",
                        .tool = "refund",
                        .args = args};
    return VerifiedApproval::Verify(
        Must(Signed(cast_.SignedByBoth(statement_))), call, fields_, now, cap);
  }

  Result<SignedApproval> WithMember(std::string_view member,
                                    json::Value value) const {
    json::Value payload = Json(statement_.SignWith(cast_.first).payload);
    payload.object()->Set(member, std::move(value));
    return Signed(
        Sign(kApprovalPayloadType, json::Canonical(payload), cast_.first)
            .ToJson(),
        1);
  }

  Cast cast_;
  FieldMap fields_;
  json::Value args_ = Json(
      R"({"amount":2500,"currency":"GBP","customer":"c1","id":9007199254740992})");
  ApprovalStatement statement_ = Cast::ApprovalOf("refund", args_);
};

TEST_F(ApprovalTest, CountsDistinctTrustedKeysOnly) {
  constexpr char kTooFew[] = "approval requires 2 distinct trusted signatures";
  EXPECT_THAT(
      Signed(Cast::SignedBy(statement_, {&cast_.first, &cast_.stranger})),
      FailsWith(kTooFew));
  EXPECT_THAT(
      Signed(Cast::SignedBy(statement_, {&cast_.first, &cast_.gateway})),
      FailsWith(kTooFew));
  Envelope repeated = statement_.SignWith(cast_.first);
  repeated.signatures.push_back(repeated.signatures[0]);
  EXPECT_THAT(Signed(repeated.ToJson()), FailsWith(kTooFew));
  repeated.signatures[1].keyid = cast_.second.keyid();
  EXPECT_THAT(Signed(repeated.ToJson()), FailsWith(kTooFew));
  EXPECT_EQ(Must(Signed(repeated.ToJson(), 1)).envelope().signatures.size(), 1);
  EXPECT_THAT(Signed(cast_.SignedByBoth(statement_), 0),
              FailsWith("from 1 to 64"));
}

TEST_F(ApprovalTest, RefusesAnEnvelopeWithAnythingUnsigned) {
  json::Value envelope = cast_.SignedByBoth(statement_);
  envelope.object()->Set("note", "hello");
  EXPECT_THAT(Signed(envelope), FailsWith("malformed approval envelope"));
  EXPECT_THAT(Signed(nullptr), FailsWith("malformed approval envelope"));
  const Envelope grant = Must(Cast::GrantOf({"refund"}).SignWith(cast_.first));
  EXPECT_THAT(Signed(grant.ToJson(), 1),
              FailsWith("malformed approval envelope"));
}

TEST_F(ApprovalTest, RefusesAPayloadOutsideTheSchema) {
  const std::pair<const char*, const char*> edits[] = {
      {"approved", "true"},
      {"version", R"("0.2")"},
      {"amount", "25.5"},
      {"amount", "null"},
      {"amount", "9007199254740992"},
      {"currency", R"("")"},
      {"argsDigest", R"("AB")"},
      {"approvalId", R"("3f2b8c1e-5a47-9d09-9c36-7e1a2b4c6d8f")"},
      {"expiresAt", R"("2027-01-15T12:00:00Z")"},
      {"issuedAt", R"("2027-01-15")"}};
  for (const auto& [member, value] : edits) {
    EXPECT_THAT(WithMember(member, Json(value)),
                FailsWith("invalid approval: "))
        << member;
  }
  EXPECT_THAT(WithMember("amount", -5), IsOk());
  EXPECT_THAT(WithMember("approvalId", "FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF"),
              IsOk());
}

TEST_F(ApprovalTest, CoversEveryArgumentInAnyOrder) {
  EXPECT_THAT(
      Verify(Json(
          R"({"id":9007199254740992,"customer":"c1","currency":"GBP","amount":2500})")),
      IsOk());
  json::Value changed = args_;
  changed.object()->Set("note", nullptr);
  EXPECT_THAT(Verify(changed),
              FailsWith("approval argsDigest does not match this call"));
}

TEST_F(ApprovalTest, NeverCoversANumberThatSharesItsDigest) {
  json::Value neighbour = args_;
  neighbour.object()->Set("id", json::Number("9007199254740993"));
  ASSERT_EQ(Digest(neighbour), Digest(args_));
  EXPECT_THAT(Verify(neighbour), FailsWith("more precision"));
}

TEST_F(ApprovalTest, ActionFieldsMustAgreeWithTheArguments) {
  statement_.call.amount = 25;
  EXPECT_THAT(Verify(args_), FailsWith("approval amount does not match"));
  statement_.call.amount = 2500;
  Must(fields_.Map("beneficiary", "customer"));
  EXPECT_THAT(Verify(args_), FailsWith("approval beneficiary does not match"));
  statement_ = Cast::ApprovalOf("refund", args_, fields_);
  EXPECT_EQ(statement_.call.beneficiary, "c1");
  EXPECT_THAT(Verify(args_), IsOk());
  statement_.call.agent = "other";
  EXPECT_THAT(Verify(args_), FailsWith("approval agent does not match"));
}

TEST_F(ApprovalTest, TheWindowIsHalfOpenAndCapped) {
  EXPECT_THAT(Verify(args_, statement_.issued_at - Duration(1)),
              FailsWith("not yet valid"));
  EXPECT_THAT(Verify(args_, statement_.issued_at), IsOk());
  EXPECT_THAT(Verify(args_, statement_.expires_at - Duration(1)), IsOk());
  EXPECT_THAT(Verify(args_, statement_.expires_at), FailsWith("has expired"));
  EXPECT_THAT(Verify(args_, kNoon, std::chrono::seconds(300)), IsOk());
  EXPECT_THAT(Verify(args_, kNoon, std::chrono::seconds(299)),
              FailsWith("maximum of 299 seconds"));
}

TEST(ApprovalRuleTest, AnExactRuleWinsOverTheWildcard) {
  const std::vector<ApprovalRule> rules = {
      {.tool = "*"}, {.tool = "refund", .min_approvers = 2}};
  EXPECT_EQ(FindRule(rules, "refund"), &rules[1]);
  EXPECT_EQ(FindRule(rules, "Refund"), rules.data());
  EXPECT_EQ(FindRule(std::span(rules).last(1), "other"), nullptr);
}

TEST(ApprovalRuleTest, RefusesKeysThatOnlyCaseTellsApart) {
  EXPECT_THAT(RefuseAmbiguousForApproval(Json(R"({"Amount":9})"), {}),
              FailsWith("\"amount\""));
  EXPECT_THAT(RefuseAmbiguousForApproval(Json(R"({"a":{"to":1,"To":2}})"), {}),
              FailsWith("\"To\""));
}

TEST(SpendKeyTest, IsTheDigestOfTheLowercaseId) {
  EXPECT_EQ(SpentLeaf("3F2B8C1E-5A47-4D09-9C36-7E1A2B4C6D8F"),
            "agent-custody/spent/v1 "
            "b8e0131cf59ba440dfee8f01b77d3d709333202c90226f77c6001a52511a34b0");
}

TEST(RuleTest, WhateverIsNotPlainlyInATierNeedsTheMostApprovers) {
  const ApprovalRule rule{.min_approvers = 3,
                          .tiers = {{"GBP", {{4999, 0}, {100'000, 1}}}}};
  const std::pair<const char*, int> amounts[] = {
      {"0", 0},  {"4999", 0}, {"5000", 1},  {"100000", 1}, {"100001", 3},
      {"-1", 3}, {"0.5", 3},  {"\"1\"", 3}, {"null", 3},   {"1e400", 3}};
  for (const auto& [amount, approvers] : amounts) {
    EXPECT_EQ(rule.ApproversFor(
                  Json(Format(R"({{"amount":{},"currency":"GBP"}})", amount))),
              approvers)
        << amount;
  }
  for (const char* args :
       {R"({"amount":1})", R"({"amount":1,"currency":"gbp"})",
        R"({"currency":"GBP"})"}) {
    EXPECT_EQ(rule.ApproversFor(Json(args)), 3) << args;
  }
}

TEST(MoneyTest, UsesEachCurrencysOwnExponent) {
  EXPECT_EQ(FormatMoney(2500, "GBP"), "£25.00");
  EXPECT_EQ(FormatMoney(2500, "JPY"), "¥2,500");
  EXPECT_EQ(FormatMoney(2500, "KWD"), "KWD 2.500");
  EXPECT_EQ(FormatMoney(-5, "usd"), "-US$0.05");
  EXPECT_EQ(FormatMoney(123'456'789, "CHF"), "CHF 1,234,567.89");
  EXPECT_EQ(FormatMoney(2500, "XYZ"), R"(2,500 minor units of "XYZ")");
  EXPECT_EQ(FormatMoney(2500, ""), "2,500 minor units");
  EXPECT_EQ(FormatMoney(-1, ""), "-1 minor unit");
}

}  // namespace
}  // namespace custody
