#ifndef CORE_CAPTURE_RESTORATION_H_
#define CORE_CAPTURE_RESTORATION_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/capture/commitment.h"
#include "core/capture/path.h"
#include "core/json/value.h"

namespace custody {

// What became of the withheld paths at or under one prefix.
struct Region {
  size_t withheld = 0;
  size_t missing = 0;  // Of those, the ones that this reader cannot open.
  Status sound;        // The first that is no commitment, or opens wrongly.
};

// A predicate with as many of its withheld values put back as the reader has.
class Restoration {
 public:
  // `predicate` must outlive this. `disclosure` and `key` may be null.
  Restoration(const json::Value& predicate, std::vector<Path> withheld,
              const json::Value* disclosure, const CaptureKey* key);

  const json::Value& predicate() const {
    return restored_ ? *restored_ : signed_;
  }
  const std::vector<Path>& paths() const { return paths_; }
  Region RegionAt(const Path& prefix) const;

  // The digest that the issuer must have recorded for the value at `prefix`:
  // salted from its withheld parts, if any. All of those must be restored.
  std::string DigestAt(const Path& prefix) const;

 private:
  const json::Value& signed_;
  const std::vector<Path> paths_;
  // For each path: its salt, nothing if it is missing, or the problem.
  std::vector<Result<std::optional<std::string>>> salts_;
  std::optional<json::Value> restored_;
};

}  // namespace custody

#endif  // CORE_CAPTURE_RESTORATION_H_
