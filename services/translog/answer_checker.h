#ifndef SERVICES_TRANSLOG_ANSWER_CHECKER_H_
#define SERVICES_TRANSLOG_ANSWER_CHECKER_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "core/base/result.h"
#include "core/crypto/public_key.h"
#include "services/translog/log.h"

namespace custody {

// Accepts a remote log's answer only if one of the pinned keys signed the head,
// the head names `log_id`, and the proof holds. Thread-safe.
class AnswerChecker {
 public:
  AnswerChecker(KeySet keys, std::optional<std::string> log_id)
      : keys_(std::move(keys)), log_id_(std::move(log_id)) {}

  // `head` is the envelope as JSON. The proof is taken to be for its size.
  Result<LogProof> Check(const std::string& head, InclusionProof inclusion,
                         const Hash& leaf);

  // For a log whose keys were not configured: pins the first that are given.
  bool HasKeys() const;
  void PinKeys(KeySet keys);

  Result<std::shared_ptr<const SignedHead>> CheckHead(const std::string& text);

 private:
  mutable std::mutex mutex_;
  KeySet keys_;
  const std::optional<std::string> log_id_;
  std::string last_head_text_;
  std::shared_ptr<const SignedHead> last_head_;
};

}  // namespace custody

#endif  // SERVICES_TRANSLOG_ANSWER_CHECKER_H_
