#ifndef CORE_MERKLE_LEAF_H_
#define CORE_MERKLE_LEAF_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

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

// Reads a log file's lines, and visits the leaves of each whole append.
class LeafReader {
 public:
  // The error for a bad line starts with `place` and the line's number.
  LeafReader(std::string place, std::function<Status(Leaf)> visit)
      : place_(std::move(place)), visit_(std::move(visit)) {}

  bool is_within_append() const { return !group_.empty(); }

  Status Take(std::string_view line);
  // For what follows the last line feed of a copy: a whole line counts, and one
  // that was cut short does not.
  Status TakeTail(std::string_view tail);

 private:
  const std::string place_;
  const std::function<Status(Leaf)> visit_;
  size_t line_number_ = 0;
  std::vector<Leaf> group_;
};

}  // namespace custody

#endif  // CORE_MERKLE_LEAF_H_
