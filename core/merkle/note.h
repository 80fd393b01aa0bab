// The tree's head as a C2SP checkpoint: c2sp.org/signed-note, tlog-checkpoint
// and tlog-cosignature.

#ifndef CORE_MERKLE_NOTE_H_
#define CORE_MERKLE_NOTE_H_

#include <optional>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/crypto/public_key.h"
#include "core/merkle/proof.h"

namespace custody {

// A named Ed25519 key, as notes know it.
struct NoteKey {
  enum class Kind : char { kLog = 0x01, kWitness = 0x04 };

  std::string name;
  Kind kind;
  PublicKey key;

  // Reads and writes a verifier key, <name>+<id>+<base64>.
  static Result<NoteKey> Parse(std::string_view text);
  std::string ToString() const;

  // The four bytes that start each of its signatures.
  std::string Id() const;
};

// The three lines that the log and its witnesses sign.
std::string CheckpointText(std::string_view origin, const TreeState& tree);

// The text, an empty line, and the log's signature under the origin's name.
std::string SignCheckpoint(std::string_view origin, const TreeState& tree,
                           const Signer& signer);

// The first of `lines` that is this witness's valid cosignature of `text`.
std::optional<std::string> FindCosignature(std::string_view lines,
                                           std::string_view text,
                                           const NoteKey& witness);

}  // namespace custody

#endif  // CORE_MERKLE_NOTE_H_
