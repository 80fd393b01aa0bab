#ifndef CORE_MERKLE_LEAF_H_
#define CORE_MERKLE_LEAF_H_

#include <optional>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/crypto/hash.h"

namespace custody {

// An entry of the log, with its text or as its hash alone.
struct Leaf {
  Hash hash;
  std::optional<std::string> content;

  static Leaf Of(std::string content);

  // A line of a log file, without its line ending: the text as a JSON string,
  // or {"hash":"<hex>"}. FromLine also reads {"pruned":"<hex>"}.
  static Result<Leaf> FromLine(std::string_view line);
  std::string ToLine() const;
};

// True for a line of a log file that holds no leaf and takes no index.
bool IsBlankLine(std::string_view line);

// Ends each line of an atomic append but its last. To a JSON reader it is white
// space; to us, a file that ends on such a line was cut short.
inline constexpr std::string_view kGroupContinues = " \t";

}  // namespace custody

#endif  // CORE_MERKLE_LEAF_H_
