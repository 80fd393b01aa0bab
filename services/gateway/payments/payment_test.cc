// Stops the gateway's machine at every change that a payment and its
// reconciliation make to its disk.

#include <absl/log/globals.h>

#include "core/receipt/statement.h"
#include "core/testing/testing.h"
#include "services/gateway/payments/reconciler.h"
#include "services/gateway/testing/rig.h"

namespace custody {
namespace {

using testing::SizeIs;

Result<Operation> Reconcile(Rig& rig, const ToolCall& call) {
  Reconciler reconciler(*rig.gateway);
  return rig.test.loop.Run(reconciler.Reconcile(call.operation_id, {}));
}

// Brings the operation to its end, as the schedule and an operator would.
Operation SettleFully(Rig& rig, const ToolCall& call) {
  rig.test.clock.Set(kNoon + std::chrono::minutes(5));
  if (const auto reconciled = Reconcile(rig, call)) return *reconciled;
  Reconciler reconciler(*rig.gateway);
  return Must(rig.test.loop.Run(
      reconciler.Close(call.operation_id, "never arrived", false)));
}

class PaymentSweepTest
    : public testing::TestWithParam<std::tuple<bool, bool, Outage>> {
 protected:
  PaymentSweepTest() { absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal); }
};

TEST_P(PaymentSweepTest, PaysAtMostOnceAndEndsAsTheProviderSays) {
  const auto [remote_log, is_private, outage] = GetParam();
  int point = 0;
  for (bool faulted = true; faulted; ++point) {
    SCOPED_TRACE(point);
    Rig rig(remote_log);
    rig.AddPayments();
    if (is_private) {
      rig.config.Set("capture", Json(R"({"*":{"args":{"mode":"digest"}}})"));
    }
    Must(rig.Start());
    const ToolCall call = Rig::Payment();
    rig.test.files.HaltAfter(point);
    if (rig.Call(call)) std::ignore = Reconcile(rig, call);
    rig.Kill();
    faulted = rig.test.files.faulted();
    rig.test.files.Reboot(outage);

    Must(rig.Start());
    EXPECT_TRUE(Must(rig.Call(call)).earlier_result);
    ASSERT_THAT(rig.paid_keys, SizeIs(testing::Le(1)));
    const bool paid = !rig.paid_keys.empty();
    EXPECT_EQ(SettleFully(rig, call).status,
              paid ? OperationStatus::kConfirmed : OperationStatus::kFailed);
    int reconciliations = 0;
    for (const std::string& leaf : rig.Leaves()) {
      const std::string id(
          PeekStatement(Json(leaf))["predicate"]["receiptId"].text());
      reconciliations += rig.VerifiedReceipt(id).Has("reconciliation") ? 1 : 0;
    }
    EXPECT_EQ(reconciliations, paid ? 1 : 0);
    // The budget has room for another exactly if this one moved no money.
    Must(rig.Call(Rig::Payment()));
    EXPECT_THAT(rig.paid_keys, SizeIs(1));
  }
  EXPECT_GT(point, 15);
}

INSTANTIATE_TEST_SUITE_P(EveryKindOfPayment, PaymentSweepTest,
                         testing::Combine(testing::Bool(), testing::Bool(),
                                          testing::Values(Outage::kCrash,
                                                          Outage::kPowerLoss)));

}  // namespace
}  // namespace custody
