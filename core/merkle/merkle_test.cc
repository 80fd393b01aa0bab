#include <bit>
#include <span>

#include "core/merkle/leaf.h"
#include "core/merkle/tree.h"
#include "core/testing/testing.h"

namespace custody {
namespace {

Hash HashOf(const json::Value& hex) {
  return Hash::FromHex(AsciiLower(hex.text())).value();
}

std::vector<Hash> HashesOf(const json::Value& list) {
  std::vector<Hash> hashes;
  for (const json::Value& hex : list.items()) hashes.push_back(HashOf(hex));
  return hashes;
}

uint64_t SizeOf(const json::Value& number) {
  return number.safe_integer().value();
}

// RFC 6962's definition, word for word.
Hash DefinedRoot(std::span<const Hash> leaves) {
  if (leaves.size() <= 1) return leaves.empty() ? EmptyRoot() : leaves.front();
  const size_t split = std::bit_floor(leaves.size() - 1);
  return NodeHash(DefinedRoot(leaves.first(split)),
                  DefinedRoot(leaves.subspan(split)));
}

TEST(MerkleTest, MatchesThePublicVectors) {
  if (!VectorsDirectory()) GTEST_SKIP() << "no public test vectors";
  const json::Value vectors = ReadVector("merkle.json");
  std::vector<Hash> leaves;
  MemoryTree tree;
  for (const json::Value& leaf : vectors["leaves"].items()) {
    tree.Append(leaves.emplace_back(LeafHash(leaf.text())));
  }
  EXPECT_EQ(leaves, HashesOf(vectors["leafHashes"]));
  Prover prover(tree);
  for (uint64_t size = 0; const Hash& root : HashesOf(vectors["roots"])) {
    EXPECT_EQ(Must(prover.StateAt(size++)).root, root);
  }
  ASSERT_FALSE(vectors["inclusion"].items().empty());
  for (const json::Value& vector : vectors["inclusion"].items()) {
    const InclusionProof proof = Must(InclusionProof::FromJson(vector));
    const bool valid =
        proof.RootFrom(leaves.at(proof.leaf_index)) == HashOf(vector["root"]);
    EXPECT_EQ(valid, vector["expected"].boolean());
    EXPECT_EQ(
        valid,
        Must(prover.Inclusion(proof.leaf_index, proof.tree_size)).hashes ==
            proof.hashes);
  }
  ASSERT_FALSE(vectors["consistency"].items().empty());
  for (const json::Value& vector : vectors["consistency"].items()) {
    const TreeState older{SizeOf(vector["oldSize"]), HashOf(vector["oldRoot"])};
    const TreeState newer{SizeOf(vector["newSize"]), HashOf(vector["newRoot"])};
    const std::vector<Hash> proof = HashesOf(vector["hashes"]);
    const bool valid = ProvesConsistency(proof, older, newer);
    EXPECT_EQ(valid, vector["expected"].boolean());
    EXPECT_TRUE(!valid ||
                Must(prover.Consistency(older.size, newer.size)) == proof);
  }
}

class SmallTreesTest : public testing::Test {
 protected:
  static constexpr uint64_t kLeaves = 35;

  SmallTreesTest() {
    for (uint64_t i = 0; i < kLeaves; ++i) {
      tree_.Append(leaves_.emplace_back(LeafHash(std::to_string(i))));
    }
  }

  std::vector<Hash> leaves_;
  MemoryTree tree_;
  Prover prover_{tree_};
};

TEST_F(SmallTreesTest, OnlyTheRightInclusionProofHolds) {
  for (uint64_t size = 1; size <= kLeaves; ++size) {
    const Hash root = DefinedRoot(std::span(leaves_).first(size));
    ASSERT_EQ(Must(prover_.StateAt(size)).root, root);
    for (uint64_t index = 0; index < size; ++index) {
      InclusionProof proof = Must(prover_.Inclusion(index, size));
      ASSERT_EQ(proof.RootFrom(leaves_[index]), root);
      proof.leaf_index ^= 1;
      ASSERT_NE(proof.RootFrom(leaves_[index]), root);
      proof.leaf_index ^= 1;
      proof.hashes.push_back(root);
      ASSERT_EQ(proof.RootFrom(leaves_[index]), std::nullopt);
    }
  }
  EXPECT_THAT(prover_.Inclusion(0, kLeaves + 1), FailsWith("has 35 leaves"));
  EXPECT_THAT(prover_.Inclusion(3, 3), FailsWith("no leaf 3"));
}

TEST_F(SmallTreesTest, OnlyTheRightConsistencyProofHolds) {
  for (uint64_t new_size = 0; new_size <= kLeaves; ++new_size) {
    for (uint64_t old_size = 0; old_size <= new_size; ++old_size) {
      const TreeState older = Must(prover_.StateAt(old_size));
      const TreeState newer = Must(prover_.StateAt(new_size));
      std::vector<Hash> proof = Must(prover_.Consistency(old_size, new_size));
      ASSERT_TRUE(ProvesConsistency(proof, older, newer))
          << old_size << " " << new_size;
      ASSERT_FALSE(
          ProvesConsistency(proof, {old_size, LeafHash("forged")}, newer));
      for (Hash& hash : proof) {
        hash.bytes[0] ^= 1;
        ASSERT_FALSE(ProvesConsistency(proof, older, newer));
        hash.bytes[0] ^= 1;
      }
      proof.push_back(older.root);
      ASSERT_FALSE(ProvesConsistency(proof, older, newer));
    }
  }
}

TEST_F(SmallTreesTest, ASparseTreeGivesTheSameProofFromFewerNodes) {
  const auto sparse = [&](uint64_t old_size, uint64_t new_size) {
    SparseTree tree({old_size, new_size});
    for (const Hash& leaf : leaves_) tree.Append(leaf);
    return tree;
  };
  for (uint64_t new_size = 0; new_size <= kLeaves; ++new_size) {
    for (uint64_t old_size = 0; old_size <= new_size; ++old_size) {
      const SparseTree tree = sparse(old_size, new_size);
      ASSERT_EQ(Must(Prover(tree).StateAt(old_size)),
                Must(prover_.StateAt(old_size)));
      ASSERT_EQ(Must(Prover(tree).Consistency(old_size, new_size)),
                Must(prover_.Consistency(old_size, new_size)));
    }
  }
  EXPECT_THAT(sparse(3, 30).Node({0, 10}), FailsWith("not kept"));
}

TEST(LeafTest, ReadsEachKindOfLine) {
  const Leaf leaf = Leaf::Of(R"({"a":"b"})");
  EXPECT_EQ(Must(Leaf::FromLine(leaf.ToLine() + "\r")).content, leaf.content);
  EXPECT_EQ(Must(Leaf::FromLine(Leaf{.hash = leaf.hash}.ToLine())).hash,
            leaf.hash);
  EXPECT_EQ(
      Must(Leaf::FromLine(Format(R"({{"pruned":"{}"}})", leaf.hash.Hex())))
          .hash,
      leaf.hash);
  EXPECT_THAT(Leaf::FromLine(R"({"hash":"abc"})"), FailsWith("64 hex"));
}

TEST(LeafReaderTest, ACopyEndsWithItsLastWholeAppend) {
  const auto count = [](std::string_view tail) -> Result<int> {
    int leaves = 0;
    LeafReader reader("line ", [&](const Leaf&) {
      ++leaves;
      return Status();
    });
    RETURN_IF_ERROR(reader.Take(R"("a")"));
    RETURN_IF_ERROR(reader.Take(Format(R"("b"{})", kGroupContinues)));
    RETURN_IF_ERROR(reader.TakeTail(tail));
    return leaves;
  };
  EXPECT_EQ(Must(count("")), 1);
  EXPECT_EQ(Must(count(R"("c)")), 1);
  EXPECT_EQ(Must(count(R"("c")")), 3);
  EXPECT_THAT(count("junk"), FailsWith("line 3: "));
}

}  // namespace
}  // namespace custody
