// The program of docs/library.md, as a user of the library would write it.

#include "client/export.h"
#include "client/keys.h"
#include "client/receipts.h"
#include "client/used_approvals.h"
#include "core/approval/verify.h"
#include "core/testing/testing.h"
#include "platform/clock/clock.h"
#include "platform/files/evidence_files.h"

namespace custody {
namespace {

TEST(LibraryTest, ApprovesChecksAndSpendsACallOnce) {
  const std::string directory = testing::TempDir() + RandomUuid();
  const KeyPairFiles files = KeyPairFiles::In(directory, "approver");
  const PrivateKey key = Must(CreateKeyPair(files));

  const json::Value args = Json(R"({"amount":2500,"currency":"GBP"})");
  const CallView call{"user_456", "support-agent", "stripe.refund", args};
  const Instant now = SystemClock().Now();
  const ApprovalStatement statement{
      .id = RandomUuid(),
      .call = Must(CallBinding::Of(call, {})),
      .issued_at = now,
      .expires_at = now + std::chrono::minutes(5)};
  const json::Value envelope = statement.SignWith(key).ToJson();

  ApproverKeys approvers;
  approvers.Add(Must(LoadPublicKey(RealFileSystem(), files.public_path)));
  const auto approval = Must(SignedApproval::Verify(envelope, approvers, 1));
  const auto verified = Must(VerifiedApproval::Verify(approval, call, {}, now));
  const auto used = Must(UsedApprovals::Open(directory + "/used"));
  EXPECT_THAT(used.Consume(verified, RandomUuid(), now), IsOk());
  EXPECT_THAT(used.Consume(verified, RandomUuid(), now),
              FailsWith("already been used"));
}

TEST(LibraryTest, NoReceiptIsNoSuccess) {
  const std::string directory = testing::TempDir() + RandomUuid();
  Must(CreateKeyPair(KeyPairFiles::In(directory, "gateway")));
  const Verifier verifier({});
  EXPECT_FALSE(Must(SummarizeReceipts(verifier, std::vector{directory})).ok());
  EXPECT_FALSE(Must(ExportReceipts(verifier, {.receipts_dir = directory,
                                              .out_dir = directory + "/out"}))
                   .ok());
}

}  // namespace
}  // namespace custody
