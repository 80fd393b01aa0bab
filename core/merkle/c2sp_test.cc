#include <random>

#include "core/crypto/private_key.h"
#include "core/merkle/note.h"
#include "core/merkle/tile.h"
#include "core/testing/testing.h"

namespace custody {
namespace {

TEST(TileTest, EachTileHasOnePath) {
  std::mt19937_64 random(7);
  for (int i = 0; i < 2000; ++i) {
    const Tile tile{.level = static_cast<int>(random() % 8),
                    .index = random() >> (17 + random() % 47),
                    .width = 1 + random() % 256};
    const auto read = Tile::FromPath(tile.ToPath());
    ASSERT_TRUE(read) << tile.ToPath();
    EXPECT_EQ(read->ToPath(), tile.ToPath());
  }
  EXPECT_EQ(Tile{.index = 1234067}.ToPath(), "tile/0/x001/x234/067");
  for (const char* path :
       {"tile", "tile/", "tile/0", "tile/0/1", "tile/00/001", "tile/8/001",
        "tile/0/x000/001", "tile/0/001/001", "tile/0/000.p/0",
        "tile/0/000.p/256", "tile/0/000.p/01", "tile/0/000/", "tile/data/000",
        "tile/0/x999/x999/x999/x999/x999/x999/x999/999"}) {
    EXPECT_FALSE(Tile::FromPath(path)) << path;
  }
}

TEST(TileTest, ExistsOnceItsLastNodeIsComplete) {
  const Tile tile{.level = 1, .index = 1, .width = 2};
  EXPECT_FALSE(tile.ExistsAt(258 * 256 - 1));
  EXPECT_TRUE(tile.ExistsAt(uint64_t{258} * 256));
}

TEST(NoteTest, ACosignatureCountsOnlyForItsTextAndKey) {
  const PrivateKey key = PrivateKey::Generate();
  const NoteKey witness = Must(NoteKey::Parse(
      NoteKey{"w.example", NoteKey::Kind::kWitness, key.public_key()}
          .ToString()));
  const std::string text = CheckpointText("log.example", {});
  const std::string line =
      "\u2014 w.example " +
      ToBase64(witness.Id() + std::string("\0\0\0\0\0\0\1\1", 8) +
               key.Sign("cosignature/v1\ntime 257\n" + text)) +
      "\n";
  EXPECT_EQ(FindCosignature("\u2014 w.example AAAA\n" + line, text, witness),
            line);
  EXPECT_FALSE(FindCosignature(line, CheckpointText("log.example", {.size = 1}),
                               witness));
  EXPECT_THAT(NoteKey::Parse("x" + witness.ToString()),
              FailsWith("does not match"));
  EXPECT_THAT(NoteKey::Parse("w"), FailsWith("expected an Ed25519"));
}

}  // namespace
}  // namespace custody
