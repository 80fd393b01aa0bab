// The verdicts that the reference implementation publishes.

#include <filesystem>

#include "core/json/write.h"
#include "core/merkle/leaf.h"
#include "core/testing/testing.h"
#include "core/verify/verifier.h"

namespace custody {
namespace {

template <typename Keys>
Keys KeysOf(const json::Value& pems) {
  Keys keys;
  for (const json::Value& pem : pems.items()) {
    keys.Add(Must(PublicKey::FromPem(pem.text())));
  }
  return keys;
}

Trust TrustOf(const json::Value& vector) {
  Trust trust{.issuers = KeysOf<IssuerKeys>(vector["issuerKeys"]),
              .principals = KeysOf<PrincipalKeys>(vector["principalKeys"]),
              .approvers = KeysOf<ApproverKeys>(vector["approvalKeys"]),
              .logs = KeysOf<LogKeys>(vector["logKeys"])};
  trust.upstreams = KeysOf<UpstreamKeys>(vector["upstreamKeys"]);
  trust.bar.strict = vector["requireStrict"].boolean() == true;
  if (vector.Has("providerSecrets")) {
    trust.stripe_secret = vector["providerSecrets"]["stripe"].text();
  }
  if (vector.Has("logId")) trust.log_id = vector["logId"].text();
  if (vector.Has("log")) {
    MemoryTree copy;
    for (const json::Value& line : vector["log"].items()) {
      copy.Append(Must(Leaf::FromLine(json::Compact(line))).hash);
    }
    trust.log_copy = std::move(copy);
  }
  return trust;
}

TEST(PublicVectorsTest, GivesThePublishedVerdictOnEveryReceipt) {
  if (!VectorsDirectory()) GTEST_SKIP() << "no public test vectors";
  int compared = 0;
  for (const auto& file : std::filesystem::directory_iterator(
           VectorsDirectory().value() + "/receipts")) {
    const json::Value vector =
        ReadVector("receipts/" + file.path().filename().string());
    std::vector<std::string> failed =
        Must(Verifier(TrustOf(vector)).Verify(vector["bundle"])).FailedNames();
    const std::vector<std::string> expected =
        vector["expected"]["failing"].strings().value();
    // Checks of our own may fail as well, on a receipt that fails anyway.
    if (!expected.empty()) {
      std::erase(failed, "authorization agrees with the receipt");
      std::erase(failed, "statement is labelled correctly");
    }
    EXPECT_EQ(failed, expected) << file.path();
    ++compared;
  }
  EXPECT_GT(compared, 0);
}

TEST(PublicVectorsTest, OnlyThePublishedCaptureKeyProvesTheArguments) {
  if (!VectorsDirectory()) GTEST_SKIP() << "no public test vectors";
  const json::Value vector =
      ReadVector("receipts/gateway-executed-private.json");
  const auto outcome = [&](std::string_view key) {
    Trust trust = TrustOf(vector);
    if (!key.empty()) trust.capture_key = Must(CaptureKey::Parse(key));
    const json::Value report =
        Must(Verifier(std::move(trust)).Verify(vector["bundle"])).ToJson();
    const auto name = [](const json::Value& check) {
      return check["name"].text();
    };
    return std::string((*std::ranges::find(
        report["checks"].items(), "request args digest", name))["outcome"]
                           .text());
  };
  EXPECT_EQ(outcome(""), "committed");
  EXPECT_EQ(outcome(ReadVector("capture-key.json")["captureKey"].text()),
            "proven");
  EXPECT_EQ(outcome(std::string(64, '0')), "failed");
}

}  // namespace
}  // namespace custody
