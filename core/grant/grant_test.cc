#include "core/grant/grant.h"

#include <functional>

#include "core/json/write.h"
#include "core/testing/cast.h"

namespace custody {
namespace {

class GrantTest : public testing::Test {
 protected:
  GrantTest() { root_.agent_key = cast_.first.public_key(); }

  Grant ChildOf(const Envelope& parent) const {
    Grant child = Cast::GrantOf({"read"});
    child.agent = "helper";
    child.agent_key = cast_.first.public_key();
    child.parent = parent;
    return child;
  }

  // Signs an edited payload, as a dishonest holder of `key` could.
  static Envelope Forge(const Envelope& honest, std::string_view member,
                        json::Value value, const PrivateKey& key) {
    json::Value payload = Json(honest.payload);
    payload.object()->Set(member, std::move(value));
    return Sign(honest.payload_type, json::Canonical(payload), key);
  }

  Result<VerifiedGrant> Verify(const Envelope& envelope) const {
    return VerifiedGrant::Verify(envelope, cast_.MakeTrust().principals);
  }

  Cast cast_;
  Grant root_ = Cast::GrantOf({"read", "write"});
};

TEST_F(GrantTest, AChainNamesItsLastAgentAndItsFirstSigner) {
  const Envelope root = Must(root_.SignWith(cast_.principal));
  Envelope child = Must(ChildOf(root).SignWith(cast_.first));
  Countersign(child, cast_.stranger);
  const VerifiedGrant verified = Must(Verify(child));
  EXPECT_EQ(verified.grant().agent, "helper");
  EXPECT_EQ(verified.principal_keyid(), cast_.principal.keyid());
  EXPECT_THAT(verified.digests(),
              testing::ElementsAre(GrantDigest(child), GrantDigest(root)));
  EXPECT_EQ(verified.envelope().signatures.size(), 1);
}

TEST_F(GrantTest, NoLinkCanWidenItsParent) {
  const Envelope child = Must(
      ChildOf(Must(root_.SignWith(cast_.principal))).SignWith(cast_.first));
  const auto forged = [&](std::string_view member, json::Value value) {
    return Verify(Forge(child, member, std::move(value), cast_.first));
  };
  EXPECT_THAT(forged("scopes", Json(R"(["read","pay"])")),
              FailsWith("lacks: pay"));
  EXPECT_THAT(forged("principal", "user_2"), FailsWith("principal"));
  EXPECT_THAT(
      forged("expiresAt", FormatInstant(root_.expires_at + Duration(1))),
      FailsWith("window"));
  EXPECT_THAT(forged("issuedAt", FormatInstant(root_.issued_at - Duration(1))),
              FailsWith("window"));
  EXPECT_THAT(forged("maxAmount", 5), FailsWith("unknown member"));
  EXPECT_THAT(Verify(Forge(child, "agent", "x", cast_.principal)),
              FailsWith("not the one"));
}

TEST_F(GrantTest, NeedsATrustedRootThatAllowsDelegation) {
  const Envelope untrusted = Must(root_.SignWith(cast_.stranger));
  EXPECT_THAT(Verify(Must(ChildOf(untrusted).SignWith(cast_.first))),
              FailsWith("no trusted key"));
  root_.agent_key.reset();
  EXPECT_THAT(
      ChildOf(Must(root_.SignWith(cast_.principal))).SignWith(cast_.first),
      FailsWith("support cannot delegate"));
}

TEST_F(GrantTest, AChainHoldsAtMostFourGrants) {
  Envelope last = Must(root_.SignWith(cast_.principal));
  for (int i = 0; i < 3; ++i) last = Must(ChildOf(last).SignWith(cast_.first));
  EXPECT_THAT(Verify(last), IsOk());
  EXPECT_THAT(Verify(Forge(last, "parent", last.ToJson(), cast_.first)),
              FailsWith("at most 4"));
}

TEST_F(GrantTest, TheWindowIncludesBothEnds) {
  EXPECT_TRUE(root_.IsValidAt(root_.issued_at) &&
              root_.IsValidAt(root_.expires_at));
  EXPECT_FALSE(root_.IsValidAt(root_.issued_at - Duration(1)));
  EXPECT_FALSE(root_.IsValidAt(root_.expires_at + Duration(1)));
}

}  // namespace
}  // namespace custody
