#ifndef CORE_CAPTURE_DISCLOSURE_H_
#define CORE_CAPTURE_DISCLOSURE_H_

#include <map>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/capture/commitment.h"
#include "core/json/value.h"

namespace custody {

// What the holder of a capture key can show of one receipt.
struct Revelation {
  json::Value disclosure;
  size_t opened = 0;
  std::vector<Path> digest_only;
  // By the id of the key that they are encrypted under.
  std::map<std::string, std::vector<Path>> under_other_keys;
  size_t salts_added = 0;
};

// Decrypts every withheld value that `key`, which may be null, can open. A path
// that stays closed gets its salt if `salts`, as in a salts file, has it. Fails
// if a value contradicts its commitment.
Result<Revelation> Reveal(const json::Value& predicate, const CaptureKey* key,
                          const json::Value& salts = {});

}  // namespace custody

#endif  // CORE_CAPTURE_DISCLOSURE_H_
