#include "core/json/write.h"
#include "core/receipt/statement.h"
#include "platform/files/files.h"
#include "services/gateway/testing/rig.h"

namespace custody {
namespace {

using std::chrono::minutes;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

// NOLINTNEXTLINE(misc-multiple-inheritance): the rig is the fixture.
class PipelineTest : public testing::Test, public Rig {
 protected:
  void SetUp() override { Must(Start()); }

  void Restart() {
    Kill();
    Must(Start());
  }

  // Makes the call, and returns "<status>: <reason>" from its verified receipt.
  std::string Outcome(const ToolCall& call) {
    receipt_ = VerifiedReceipt(Must(Call(call)).receipt_id);
    const json::Value& execution = receipt_["execution"];
    return Format("{}: {}", execution["status"].text(),
                  execution["reason"].text());
  }

  void Revoke() {
    test.files.Put("/revoked.json",
                   Format("[\"{}\"]", GrantDigest(grant).Hex()));
  }

  json::Value receipt_;
};

TEST_F(PipelineTest, AnApprovalThatExpiresDuringALookupIsNotSpent) {
  const ToolCall call = Approved("pay");
  during_upstream_call = [&](auto) { test.clock.Set(kNoon + minutes(5)); };
  EXPECT_EQ(Outcome(call),
            "withheld: approval rejected before the call was forwarded: "
            "approval has expired");
  EXPECT_EQ(receipt_["approval"]["status"].text(), "denied");
  EXPECT_FALSE(receipt_["approval"].Has("consumedAt"));
  EXPECT_THAT(Must(test.files.List("/used")), SizeIs(1));
  EXPECT_THAT(forwarded, IsEmpty());
}

TEST_F(PipelineTest, AnApprovalThatExpiresDuringItsSyncIsSpentButNotForwarded) {
  after_consume = [&] { test.clock.Set(kNoon + minutes(5)); };
  EXPECT_THAT(Outcome(Approved("refund")), HasSubstr("approval has expired"));
  EXPECT_TRUE(receipt_["approval"].Has("consumedAt"));
  EXPECT_TRUE(receipt_.Has("authorization"));
  EXPECT_THAT(forwarded, IsEmpty());
}

TEST_F(PipelineTest, AGrantRevokedAtAnyPointStopsTheCall) {
  constexpr char kWithheld[] =
      "withheld: the delegation grant has been revoked before the call was "
      "forwarded";
  after_consume = [&] { Revoke(); };
  EXPECT_EQ(Outcome(Approved("refund")), kWithheld);
  EXPECT_TRUE(receipt_["approval"].Has("consumedAt"));
  EXPECT_EQ(Outcome(Approved("get")),
            "denied: delegation grant has been revoked");

  test.files.Put("/revoked.json", "[]");
  during_upstream_call = [&](auto) { Revoke(); };
  EXPECT_EQ(Outcome(Approved("pay")), kWithheld);
  EXPECT_FALSE(receipt_["approval"].Has("consumedAt"));
  EXPECT_THAT(forwarded, IsEmpty());
}

TEST_F(PipelineTest, ARevocationListThatCannotBeReadDenies) {
  for (const char* content : {"[", "{}", R"(["abc"])"}) {
    test.files.Put("/revoked.json", content);
    EXPECT_THAT(Outcome(Approved("get")),
                HasSubstr("cannot be checked against the revocation list"));
  }
}

TEST_F(PipelineTest, TheGrantIsJudgedFirstAndTheApprovalStillRecorded) {
  ToolCall call = Approved("pay");
  test.clock.Set(kNoon + minutes(61));
  during_upstream_call = [](auto) {
    ADD_FAILURE() << "looked a fact up for a refused call";
  };
  EXPECT_EQ(Outcome(call), "denied: delegation grant has expired");
  EXPECT_EQ(receipt_["approval"]["reason"].text(), "approval has expired");
}

TEST_F(PipelineTest, AClockThatStepsBackSpoilsNoReceipt) {
  test.clock.Set(kNoon + minutes(2));
  during_upstream_call = [&](auto) { test.clock.Set(kNoon + minutes(1)); };
  EXPECT_EQ(Outcome(Approved("pay")), "executed: ");
}

TEST_F(PipelineTest, ADenialByPolicyLeavesTheApprovalUsable) {
  const ToolCall call = Approved("refund");
  test.files.Put("/policy.cedar", "");
  EXPECT_EQ(Outcome(call), "denied: no permit policy matched");
  test.files.Put("/policy.cedar", "permit (principal, action, resource);");
  EXPECT_EQ(Outcome(call), "executed: ");
  EXPECT_THAT(Outcome(call), HasSubstr("has already been used"));
  EXPECT_THAT(forwarded, SizeIs(1));
}

TEST_F(PipelineTest, ObserveModeRelaxesThePolicyButNeverAnApproval) {
  config.Set("mode", "observe");
  test.files.Put("/policy.cedar", "");
  Restart();
  ToolCall call = Approved("refund");
  EXPECT_EQ(Outcome(call), "executed: ");
  EXPECT_EQ(receipt_["policy"]["enforced"].boolean(), false);
  EXPECT_THAT(Outcome(call), HasSubstr("has already been used"));
  call.approval = nullptr;
  EXPECT_EQ(Outcome(call),
            "denied: approval rejected: malformed approval envelope");
  EXPECT_FALSE(receipt_["policy"].Has("enforced"));
}

TEST_F(PipelineTest, AWildcardRuleCoversEveryCallButNoLookup) {
  config.Find("approvals")->object()->Set("tools", Json(R"([{"tool":"*"}])"));
  Restart();
  EXPECT_EQ(Outcome(Approved("pay")), "executed: ");
  EXPECT_TRUE(receipt_["facts"].Has("f"));
  EXPECT_THAT(Outcome({.tool = "get", .args = json::Object()}),
              HasSubstr("approval rejected"));
  EXPECT_EQ(Outcome(Approved("gone")),
            "withheld: no upstream offers tool \"gone\"");
  EXPECT_FALSE(receipt_["approval"].Has("consumedAt"));
}

TEST_F(PipelineTest, TheSpentLeafStandsDirectlyBeforeTheReceiptOfTheOneUse) {
  const ToolCall call = Approved("refund");
  Must(Call(call));
  Must(Call(call));
  const std::vector<std::string> leaves = Leaves();
  ASSERT_THAT(leaves, SizeIs(4));
  EXPECT_EQ(leaves[1],
            SpentLeaf(PeekStatement(call.approval)["approvalId"].text()));
  EXPECT_EQ(
      PeekStatement(Json(leaves[2]))["predicate"]["execution"]["status"].text(),
      "executed");
}

TEST_F(PipelineTest, RefusesToStartOnAStoreThatHasForgottenItsSpends) {
  Kill();
  Must(test.files.Remove("/used/.store"));
  EXPECT_THAT(Start(), FailsWith("could run again"));
}

TEST_F(PipelineTest, IsUnhealthyOnceAnEmbeddedStoreHasFailed) {
  EXPECT_EQ(test.loop.Run(gateway->Maintain()), Health::kWell);
  test.files.Put("/log.jsonl", "");
  EXPECT_TRUE(Must(Call(Approved("get"))).log_pending);
  EXPECT_THAT(Must(Call(Approved("ship"))).execution.reason,
              HasSubstr("did not commit the authorization"));
  EXPECT_EQ(test.loop.Run(gateway->Maintain()), Health::kBroken);
}

}  // namespace
}  // namespace custody
