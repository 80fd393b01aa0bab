#include "core/merkle/note.h"

#include <cstdint>
#include <ranges>

#include "core/crypto/encoding.h"
#include "core/crypto/hash.h"

namespace custody {
namespace {

constexpr size_t kIdBytes = 4;
constexpr size_t kTimeBytes = 8;

std::string KindAndKey(const NoteKey& key) {
  return static_cast<char>(key.kind) + key.key.raw();
}

std::string LineStart(const NoteKey& key) {
  return Format("\u2014 {} ", key.name);
}

}  // namespace

Result<NoteKey> NoteKey::Parse(std::string_view text) {
  const std::string_view name = text.substr(0, text.find('+'));
  const size_t key_start = name.size() + 2 * kIdBytes + 2;
  const std::string bytes =
      FromBase64(text.substr(std::min(key_start, text.size()))).value_or("");
  const auto kind = static_cast<Kind>(bytes.empty() ? '\0' : bytes.front());
  if (name.empty() || (kind != Kind::kLog && kind != Kind::kWitness)) {
    return Fail("expected an Ed25519 verifier key, <name>+<id>+<base64>");
  }
  ASSIGN_OR_RETURN(PublicKey key, PublicKey::FromRaw(bytes.substr(1)));
  NoteKey parsed{
      .name = std::string(name), .kind = kind, .key = std::move(key)};
  if (parsed.ToString() == text) return parsed;
  return Fail("the verifier key's id does not match its name and key");
}

std::string NoteKey::ToString() const {
  return Format("{}+{}+{}", name, ToHex(Id()), ToBase64(KindAndKey(*this)));
}

std::string NoteKey::Id() const {
  const Hash hash = Sha256({name, "\n", KindAndKey(*this)});
  return std::string(hash.view().substr(0, kIdBytes));
}

std::string CheckpointText(std::string_view origin, const TreeState& tree) {
  return Format("{}\n{}\n{}\n", origin, tree.size, ToBase64(tree.root.view()));
}

std::string SignCheckpoint(std::string_view origin, const TreeState& tree,
                           const Signer& signer) {
  const NoteKey key{.name = std::string(origin),
                    .kind = NoteKey::Kind::kLog,
                    .key = signer.public_key()};
  const std::string text = CheckpointText(origin, tree);
  return Format("{}\n{}{}\n", text, LineStart(key),
                ToBase64(key.Id() + signer.Sign(text)));
}

std::optional<std::string> FindCosignature(std::string_view lines,
                                           std::string_view text,
                                           const NoteKey& witness) {
  const std::string start = LineStart(witness);
  for (const auto part : lines | std::views::split('\n')) {
    const std::string_view line(part);
    if (!line.starts_with(start)) continue;
    const std::string bytes =
        FromBase64(line.substr(start.size())).value_or("");
    if (bytes.size() != kIdBytes + kTimeBytes + kSignatureSize ||
        !bytes.starts_with(witness.Id())) {
      continue;
    }
    uint64_t time = 0;
    for (const char byte : bytes.substr(kIdBytes, kTimeBytes)) {
      time = time << 8 | static_cast<uint8_t>(byte);
    }
    if (witness.key.Verify(Format("cosignature/v1\ntime {}\n{}", time, text),
                           bytes.substr(kIdBytes + kTimeBytes))) {
      return Format("{}\n", line);
    }
  }
  return std::nullopt;
}

}  // namespace custody
