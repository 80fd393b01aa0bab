#include "core/dsse/envelope.h"

#include "core/crypto/hash.h"
#include "core/json/write.h"
#include "core/testing/cast.h"

namespace custody {
namespace {

TEST(EnvelopeTest, MatchesThePublicVectors) {
  if (!VectorsDirectory()) GTEST_SKIP() << "no public test vectors";
  const json::Value vectors = ReadVector("canonical.json");
  ASSERT_FALSE(vectors["values"].items().empty());
  for (const json::Value& vector : vectors["values"].items()) {
    EXPECT_EQ(json::Canonical(vector["value"]), vector["canonical"].text());
    EXPECT_EQ(Digest(vector["value"]), vector["digest"].text());
  }
  const PublicKey key =
      Must(PublicKey::FromPem(vectors["keyid"]["publicKeyPem"].text()));
  EXPECT_EQ(key.keyid(), vectors["keyid"]["keyid"].text());
  EXPECT_EQ(key.ToPem(), vectors["keyid"]["publicKeyPem"].text());

  const json::Value& dsse = vectors["dsse"];
  const Envelope envelope = Must(Envelope::FromJson(dsse["envelope"]));
  KeySet keys;
  keys.Add(Must(PublicKey::FromPem(dsse["publicKeyPem"].text())));
  EXPECT_EQ(envelope.payload, dsse["payloadJson"].text());
  EXPECT_EQ(ToHex(envelope.SignedBytes()), dsse["paeHex"].text());
  EXPECT_THAT(FirstSigner(envelope, keys), IsOk());
}

TEST(EnvelopeTest, TheFirstTrustedSignatureDecides) {
  const Cast cast;
  const KeySet trusted = cast.MakeTrust().approvers;
  Envelope envelope = Sign("type", "{}", cast.stranger);
  EXPECT_THAT(FirstSigner(envelope, trusted), FailsWith("no trusted key"));
  Countersign(envelope, cast.first);
  Countersign(envelope, cast.second);
  EXPECT_EQ(Must(FirstSigner(envelope, trusted)), cast.first.keyid());

  envelope.signatures[1].bytes[0] ^= 1;
  EXPECT_THAT(FirstSigner(envelope, trusted), FailsWith("does not verify"));
  EXPECT_EQ(TrustedSignatures(envelope, trusted).size(), 1);
}

TEST(EnvelopeTest, ASignatureCoversTheType) {
  const Cast cast;
  Envelope envelope = Sign("one", "{}", cast.first);
  envelope.payload_type = "two";
  EXPECT_THAT(FirstSigner(envelope, cast.MakeTrust().approvers),
              FailsWith("does not verify"));
}

}  // namespace
}  // namespace custody
