#include "services/translog/answer_checker.h"

#include <utility>

#include "core/dsse/envelope.h"
#include "core/json/parse.h"
#include "core/merkle/tree_head.h"

namespace custody {

bool AnswerChecker::HasKeys() const {
  const std::scoped_lock lock(mutex_);
  return !keys_.keys().empty();
}

void AnswerChecker::PinKeys(KeySet keys) {
  const std::scoped_lock lock(mutex_);
  if (keys_.keys().empty()) keys_ = std::move(keys);
}

// The answers in a batch mostly share a head, which is then checked once.
Result<std::shared_ptr<const SignedHead>> AnswerChecker::CheckHead(
    const std::string& text) {
  const std::scoped_lock lock(mutex_);
  if (last_head_ != nullptr && text == last_head_text_) return last_head_;
  ASSIGN_OR_RETURN(const Envelope envelope,
                   json::Parse(text).and_then(Envelope::FromJson));
  RETURN_IF_ERROR(FirstSigner(envelope, keys_));
  ASSIGN_OR_RETURN(const TreeHead head, TreeHead::FromEnvelope(envelope));
  if (log_id_ && head.log_id != log_id_) {
    return Fail("it does not name the log \"{}\"", *log_id_);
  }
  last_head_text_ = text;
  last_head_ = std::make_shared<const SignedHead>(head.tree, envelope.ToJson());
  return last_head_;
}

Result<LogProof> AnswerChecker::Check(const std::string& head,
                                      InclusionProof inclusion,
                                      const Hash& leaf) {
  LogProof proof{.inclusion = std::move(inclusion)};
  ASSIGN_OR_RETURN(proof.head, InContext("the log's tree head was refused",
                                         CheckHead(head)));
  proof.inclusion.tree_size = proof.head->tree.size;
  if (proof.inclusion.RootFrom(leaf) != proof.head->tree.root) {
    return Fail("the log's proof does not put the leaf under its signed root");
  }
  return proof;
}

}  // namespace custody
