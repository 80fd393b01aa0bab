// One suite for approvals, in process and across gRPC, with markers and with
// PostgreSQL.

#include "core/testing/cast.h"
#include "platform/testing/test_database.h"
#include "platform/testing/test_runtime.h"
#include "services/approvals/postgres_spent_ids.h"
#include "services/approvals/remote_approvals.h"
#include "services/approvals/service.h"

namespace custody {
namespace {

using testing::HasSubstr;
using testing::Optional;

// Whether it is across gRPC, and whether in PostgreSQL.
class ApprovalsContractTest
    : public testing::TestWithParam<std::tuple<bool, bool>> {
 protected:
  Result<std::unique_ptr<LocalApprovals>> Open(bool in_directory,
                                               bool in_database) {
    return LocalApprovals::Open(
        test_.get(),
        {.trusted_key_files = {"/first.pub", "/second.pub", "/first.pub"},
         .used_dir = in_directory ? std::optional("/used") : std::nullopt,
         .database =
             in_database ? std::optional(database_.place()) : std::nullopt,
         .max_lifetime = std::chrono::minutes(5),
         .rules = {{.tool = "refund", .min_approvers = 2, .fields = fields_}}});
  }

  std::unique_ptr<LocalApprovals> OpenReplica() {
    const bool in_database = std::get<1>(GetParam());
    return Must(Open(!in_database, in_database));
  }

  void UseAFreshApproval() {
    statement_ = Cast::ApprovalOf("refund", args_, fields_);
    envelope_ = cast_.SignedByBoth(statement_);
  }

  void SetUp() override {
    test_.files.Put("/first.pub", cast_.first.public_key().ToPem());
    test_.files.Put("/second.pub", cast_.second.public_key().ToPem());
    local_ = OpenReplica();
    if (!std::get<0>(GetParam())) return;
    server_ = std::make_unique<RpcServer>(test_.get());
    Must(ServeApprovals(*server_, {.listen = "127.0.0.1:0"}, *local_));
    client_ =
        Must(ConnectToApprovals(test_.get(), {.address = server_->address()}));
  }

  Approvals& approvals() { return client_ != nullptr ? *client_ : *local_; }

  OfferedApproval Offer(std::string_view tool = "refund") const {
    return {.call = {"user_1", "support", tool, args_}, .envelope = envelope_};
  }

  ApprovalVerdict Check(Instant at = kNoon) {
    return Must(test_.loop.Run(approvals().Check(Offer(), at))).value();
  }
  Status Consume(const std::string& store_id = "") {
    return test_.loop.Run(approvals().Consume(Offer(), "receipt", store_id));
  }
  std::optional<Spend> FindSpend() {
    return Must(test_.loop.Run(approvals().FindSpend(statement_.id, ""))).spend;
  }

  TestDatabase database_;
  TestRuntime test_;
  Cast cast_;
  FieldMap fields_ = Must(FieldMap::FromJson(Json(R"({"beneficiary":"to"})")));
  json::Value args_ = Json(R"({"amount":2500,"to":"c1","note":"\ud83d"})");
  ApprovalStatement statement_ = Cast::ApprovalOf("refund", args_, fields_);
  json::Value envelope_ = cast_.SignedByBoth(statement_);
  std::unique_ptr<LocalApprovals> local_;
  std::unique_ptr<RpcServer> server_;
  std::unique_ptr<Approvals> client_;
};

TEST_P(ApprovalsContractTest, ReportsItsRulesAndDistinctKeys) {
  const ApprovalSettings settings =
      Must(test_.loop.Run(approvals().GetSettings()));
  EXPECT_THAT(settings.approver_keyids,
              testing::ElementsAre(cast_.first.keyid(), cast_.second.keyid()));
  EXPECT_EQ(settings.rules.at(0).fields.entries(), fields_.entries());
  EXPECT_EQ(Must(test_.loop.Run(approvals().Check(Offer("other"), kNoon))),
            std::nullopt);
}

TEST_P(ApprovalsContractTest, CheckSpendsNothingAndReportsASpend) {
  EXPECT_EQ(Check().error, std::nullopt);
  EXPECT_FALSE(Check().spent);
  EXPECT_EQ(FindSpend(), std::nullopt);
  Must(Consume());
  EXPECT_EQ(Check().error, std::nullopt);
  EXPECT_TRUE(Check().spent);
  EXPECT_EQ(FindSpend().value().receipt_id, "receipt");
  EXPECT_EQ(FindSpend().value().consumed_at, kNoon);
}

TEST_P(ApprovalsContractTest, ARefusalKeepsOnlyTrustedSignatures) {
  envelope_ = Cast::SignedBy(statement_, {&cast_.stranger, &cast_.first});
  EXPECT_EQ(Check().error, "approval requires 2 distinct trusted signatures");
  EXPECT_EQ(Check().envelope.value().signatures.size(), 1);
  envelope_ = Cast::SignedBy(statement_, {&cast_.stranger});
  EXPECT_FALSE(Check().envelope.has_value());
}

TEST_P(ApprovalsContractTest, ConsumeChecksEverythingAgain) {
  EXPECT_EQ(Check().error, std::nullopt);
  test_.clock.Set(statement_.expires_at);
  EXPECT_TRUE(FailedWith(Consume(), ErrorCode::kInvalid));
  test_.clock.Set(kNoon);
  args_.object()->Set("TO", "c2");
  EXPECT_THAT(Consume(), FailsWith("differs only by case"));
  args_.Take("TO");
  statement_.expires_at += Duration(1);
  envelope_ = cast_.SignedByBoth(statement_);
  EXPECT_THAT(Check().error, Optional(HasSubstr("maximum of 300 seconds")));
  EXPECT_THAT(Consume(), FailsWith("maximum of 300 seconds"));
  EXPECT_EQ(FindSpend(), std::nullopt);
}

TEST_P(ApprovalsContractTest, OneOfManyRacersSpendsItWhateverTheCaseOfItsId) {
  const auto replica = OpenReplica();
  std::vector<Task<Status>> racers;
  racers.reserve(50);
  for (int i = 0; i < 50; ++i) {
    racers.push_back((i % 2 == 0 ? approvals() : *replica)
                         .Consume(Offer(), std::to_string(i), ""));
  }
  EXPECT_EQ(std::ranges::count_if(test_.RunAll(std::move(racers)),
                                  &Status::has_value),
            1);
  for (char& c : statement_.id) c = static_cast<char>(std::toupper(c));
  envelope_ = cast_.SignedByBoth(statement_);
  EXPECT_TRUE(FailedWith(Consume(), ErrorCode::kAlreadyExists));
}

TEST_P(ApprovalsContractTest, SpendsOnlyInTheStoreThatTheCallerKnows) {
  EXPECT_THAT(Consume("another store"), FailsWith("the same usedDir"));
  EXPECT_THAT(Consume(Must(test_.loop.Run(approvals().GetSettings())).store_id),
              IsOk());
}

INSTANTIATE_TEST_SUITE_P(EveryForm, ApprovalsContractTest,
                         testing::Combine(testing::Bool(), testing::Bool()));

class MoveToPostgresTest : public ApprovalsContractTest {};

TEST_P(MoveToPostgresTest, BringsTheSpentIdsAndSealsTheDirectory) {
  Must(Consume());
  const std::string store_id =
      Must(test_.loop.Run(approvals().GetSettings())).store_id;
  const auto left_behind = std::exchange(
      local_, Must(Open(/*in_directory=*/true, /*in_database=*/true)));
  EXPECT_TRUE(FailedWith(Consume(store_id), ErrorCode::kAlreadyExists));
  EXPECT_EQ(FindSpend().value().receipt_id, "receipt");

  UseAFreshApproval();
  EXPECT_THAT(test_.loop.Run(left_behind->Consume(Offer(), "late", "")),
              FailsWith("moved to a database"));
  EXPECT_THAT(Open(/*in_directory=*/true, /*in_database=*/false),
              FailsWith("moved to a database"));
  EXPECT_THAT(Open(/*in_directory=*/true, /*in_database=*/true), IsOk());
  database_.Execute(
      "SET client_min_messages = error; DROP SCHEMA custody_spent CASCADE");
  EXPECT_THAT(Open(/*in_directory=*/true, /*in_database=*/true),
              FailsWith("does not exist"));
}

INSTANTIATE_TEST_SUITE_P(InProcess, MoveToPostgresTest,
                         testing::Values(std::tuple(false, false)));

class PostgresSpentIdsTest : public ApprovalsContractTest {};

TEST_P(PostgresSpentIdsTest,
       RefusesADatabaseThatLostASpendUntilTheHorizonPassesIt) {
  Must(Consume());
  database_.Execute("DELETE FROM custody_spent.spent");
  database_.Disconnect();
  EXPECT_THAT(Consume(), FailsWith("has lost approvals"));
  EXPECT_EQ(test_.loop.Run(local_->CheckHealth()), Health::kWaiting);
  Must(PruneSpentIds(test_.get(), database_.place(), kNoon + Duration(1),
                     /*dry_run=*/false, /*may_create=*/false));
  EXPECT_THAT(Consume(), FailsWith("has been pruned"));
  EXPECT_EQ(test_.loop.Run(local_->CheckHealth()), Health::kWell);
}

INSTANTIATE_TEST_SUITE_P(InProcess, PostgresSpentIdsTest,
                         testing::Values(std::tuple(false, true)));

}  // namespace
}  // namespace custody
