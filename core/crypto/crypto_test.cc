#include "core/crypto/encoding.h"
#include "core/crypto/pem.h"
#include "core/crypto/private_key.h"
#include "core/crypto/signature_cache.h"
#include "core/testing/testing.h"

namespace custody {
namespace {

TEST(EncodingTest, Base64HasOneSpelling) {
  EXPECT_EQ(FromBase64("+/8="), "\xFB\xFF");
  EXPECT_EQ(FromBase64(""), "");
  for (const char* other :
       {"+/8", "+/9=", "-_8=", "+/8=\n", "+ /8=", "QQ==QQ==", "=", "QQ="}) {
    EXPECT_EQ(FromBase64(other), std::nullopt) << other;
  }
  for (size_t size = 0; size < 200; ++size) {
    const std::string data = RandomBytes(size);
    ASSERT_EQ(FromBase64(ToBase64(data)), data);
    ASSERT_EQ(FromHex(ToHex(data)), data);
  }
}

TEST(KeyTest, SignsAsRfc8032Says) {
  const auto seed = FromHex(
      "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60");
  const PrivateKey key = Must(
      PrivateKey::FromPem(EncodeEd25519Pem(seed.value(), KeyHalf::kPrivate)));
  EXPECT_THAT(ToHex(key.Sign("")),
              testing::StartsWith("e5564300c360ac729086e2cc806e828a"));
  EXPECT_TRUE(key.public_key().Verify("", key.Sign("")));
  EXPECT_FALSE(key.public_key().Verify("x", key.Sign("")));
  EXPECT_FALSE(key.public_key().Verify("", key.Sign("").substr(1)));
}

TEST(KeyTest, ReadsPemAsEditorsLeaveIt) {
  const PrivateKey key = PrivateKey::Generate();
  std::string pem;
  for (const char c : key.public_key().ToPem()) {
    pem += c == '\n' ? "\r\n" : std::string(1, c);
  }
  EXPECT_EQ(Must(PublicKey::FromPem(pem + "\r\n")).keyid(), key.keyid());
  EXPECT_EQ(Must(PublicKey::FromPem(pem.substr(0, pem.size() - 2))).keyid(),
            key.keyid());
  EXPECT_EQ(Must(PrivateKey::FromPem(key.ToPem())).keyid(), key.keyid());
}

TEST(KeyTest, SaysWhatAWrongKeyIs) {
  const PrivateKey key = PrivateKey::Generate();
  EXPECT_THAT(PublicKey::FromPem(key.ToPem()),
              FailsWith("this is a PEM PRIVATE KEY"));
  EXPECT_THAT(PrivateKey::FromPem(key.public_key().ToPem()),
              FailsWith("this is a PEM PUBLIC KEY"));
  EXPECT_THAT(PublicKey::FromPem("ssh-ed25519 AAAA"), FailsWith("not PEM"));
  std::string x25519 = key.public_key().ToPem();
  x25519.replace(x25519.find("K2Vw"), 4, "K2Vu");
  EXPECT_THAT(PublicKey::FromPem(x25519), FailsWith("another algorithm"));
}

TEST(KeyTest, RefusesKeysOfSmallOrder) {
  std::string identity(32, '\0');
  identity.front() = 1;
  EXPECT_THAT(PublicKey::FromRaw(identity), FailsWith("not a sound"));
  identity.back() = '\x80';
  EXPECT_THAT(PublicKey::FromRaw(identity), FailsWith("not a sound"));
}

TEST(SignatureCacheTest, RemembersOneKeyMessageAndSignatureOnly) {
  const PrivateKey key = PrivateKey::Generate();
  const std::string signature = key.Sign("message");
  SignatureCache cache;
  ASSERT_TRUE(cache.Verify(key.public_key(), "message", signature));
  EXPECT_TRUE(cache.Verify(key.public_key(), "message", signature));
  EXPECT_FALSE(cache.Verify(key.public_key(), "essage", signature + "m"));
  EXPECT_FALSE(cache.Verify(key.public_key(), "massage", signature));
  EXPECT_FALSE(
      cache.Verify(PrivateKey::Generate().public_key(), "message", signature));
}

}  // namespace
}  // namespace custody
