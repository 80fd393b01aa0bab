#include "core/verify/audit.h"

#include "core/merkle/tree_head.h"
#include "core/testing/cast.h"

namespace custody {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class AuditTest : public testing::Test {
 protected:
  AuditTest() {
    for (const char* leaf : {"a", "b", "c"}) tree_.Append(LeafHash(leaf));
  }

  Envelope HeadAt(uint64_t size, const PrivateKey& key,
                  const std::string& log_id = "acme") {
    return TreeHead{.tree = Must(Prover(tree_).StateAt(size)),
                    .timestamp = kNoon,
                    .log_id = log_id}
        .SignWith(key);
  }

  Result<Audit> Run(const Envelope& older, const Envelope& newer) {
    return AuditHeads(older, newer, Must(Prover(tree_).Consistency(1, 3)),
                      trust_, {.keys = witnesses_});
  }

  std::vector<std::string> Failures(const Envelope& older,
                                    const Envelope& newer) {
    return Must(Run(older, newer)).report.FailedNames();
  }

  Cast cast_;
  Trust trust_ = cast_.MakeTrust();
  WitnessKeys witnesses_;
  MemoryTree tree_;
};

TEST_F(AuditTest, CatchesARewrittenLeafAndAnotherLog) {
  const Envelope older = HeadAt(1, cast_.log);
  EXPECT_THAT(Failures(older, HeadAt(3, cast_.log)), IsEmpty());
  EXPECT_THAT(Failures(older, HeadAt(3, cast_.log, "other")),
              ElementsAre("both tree heads name the same log"));
  tree_ = {};
  for (const char* leaf : {"x", "b", "c"}) tree_.Append(LeafHash(leaf));
  EXPECT_THAT(Failures(older, HeadAt(3, cast_.log)),
              ElementsAre("newer log extends older log"));
}

TEST_F(AuditTest, AnIssuerCannotPoseAsANamedLog) {
  trust_.log_id = "acme";
  EXPECT_THAT(Failures(HeadAt(1, cast_.log), HeadAt(3, cast_.gateway)),
              ElementsAre("newer tree head signature"));
}

TEST_F(AuditTest, AWitnessMustHaveSignedAndMayNotBeTheLog) {
  witnesses_.Add(cast_.stranger.public_key());
  Envelope newer = HeadAt(3, cast_.log);
  EXPECT_THAT(Failures(HeadAt(1, cast_.log), newer),
              ElementsAre("newer tree head countersigned by a witness"));
  Countersign(newer, cast_.stranger);
  EXPECT_THAT(Failures(HeadAt(1, cast_.log), newer), IsEmpty());
  witnesses_.Add(cast_.log.public_key());
  EXPECT_THAT(Run(HeadAt(1, cast_.log), newer),
              FailsWith("cannot also be their witness"));
}

TEST(AuditVectorsTest, GivesThePublishedVerdicts) {
  if (!VectorsDirectory()) GTEST_SKIP() << "no public test vectors";
  const json::Value keys = ReadVector("audit.keys.json")["keys"];
  const json::Value cases = ReadVector("audit.json")["cases"];
  ASSERT_FALSE(cases.items().empty());
  for (const json::Value& vector : cases.items()) {
    Trust trust;
    for (const json::Value& name : vector["keys"].items()) {
      trust.logs.Add(
          Must(PublicKey::FromPem(keys[name.text()]["publicKeyPem"].text())));
    }
    std::vector<Hash> proof;
    for (const json::Value& hex : vector["proof"].items()) {
      proof.push_back(Hash::FromHex(hex.text()).value());
    }
    const Audit audit = Must(AuditHeads(
        Must(Envelope::FromJson(vector["older"])),
        Must(Envelope::FromJson(vector["newer"])), proof, trust, {}));
    EXPECT_EQ(audit.report.FailedNames(),
              vector["expected"]["failing"].strings())
        << vector["name"].text();
  }
}

}  // namespace
}  // namespace custody
