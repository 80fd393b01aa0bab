// Checks a session log of Perathos, another project's record of tool calls.

#ifndef CORE_PERATHOS_SESSION_H_
#define CORE_PERATHOS_SESSION_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/json/value.h"
#include "core/verify/report.h"

namespace custody::perathos {

// The checkpoint that the log must still hold, from `<session>.head.json`.
struct HeadWitness {
  int64_t seq = 0;
  std::string receipt_hash;

  static Result<HeadWitness> FromJson(const json::Value& value);
};

struct Options {
  std::set<std::string> trusted_keys;  // Raw keys, in lowercase hex.
  bool allow_unsigned = false;
  std::optional<HeadWitness> head;
};

struct Verdict {
  Report report;  // Its notes are the warnings.
  std::optional<std::string> session;
  std::optional<std::string> agent;
  std::optional<std::string> first_time;
  std::optional<std::string> last_time;
  size_t receipts = 0;
  size_t tool_calls = 0;
  size_t checkpoints = 0;
  size_t denied = 0;
  size_t signer_failures = 0;
  int64_t sealed_through = 0;
  size_t unsealed_tail = 0;
  std::vector<std::string> signers;

  // What a valid log does and does not show.
  std::string Provenance() const;
  json::Value ToJson() const;
};

// Takes the log a line at a time, so that its length costs no memory.
class SessionChecker {
 public:
  explicit SessionChecker(Options options) : options_(std::move(options)) {}

  void AddLine(std::string_view line);
  Verdict Finish() &&;

 private:
  // The first few ways in which one rule is broken, and how many there are.
  struct Problems {
    std::vector<std::string> first;
    size_t count = 0;

    void Add(std::string problem);
    std::string Describe() const;
  };

  void CheckChain(const json::Value& receipt, const std::string& at);
  void CheckSessionAndTime(const json::Value& receipt, const std::string& at);
  void CheckPairing(const json::Value& receipt, const std::string& at);
  void CheckCheckpoint(const json::Value& receipt, const std::string& at);

  const Options options_;
  Verdict verdict_;
  size_t line_number_ = 0;
  std::string previous_hash_ = std::string(64, '0');
  bool head_found_ = false;
  std::set<std::string> signers_;
  // The tool of each allowed call that has no result yet, by its tool_use_id.
  std::multimap<std::string, std::string> open_calls_;
  Problems json_, format_, shapes_, pairing_, sequence_, chain_, hashes_,
      session_, signatures_, unsigned_, untrusted_;
};

}  // namespace custody::perathos

#endif  // CORE_PERATHOS_SESSION_H_
