// The issuer's side of privacy: replacing values by commitments.

#ifndef CORE_CAPTURE_CONCEALMENT_H_
#define CORE_CAPTURE_CONCEALMENT_H_

#include <optional>

#include "core/capture/commitment.h"
#include "core/capture/rule.h"
#include "core/json/value.h"
#include "core/receipt/predicate.h"

namespace custody {

// Conceals one call under a private rule, in the two steps in which a gateway
// learns of it. The receipt keeps the first step's commitments, so it agrees
// with the authorization.
class Concealment {
 public:
  // `key` must outlive this. Without one, what the rule would encrypt is only
  // committed to. `salts` are those of a first step taken by another object.
  Concealment(CaptureRule rule, const CaptureKey* key, json::Object salts = {});

  // `predicate` is the DecisionPredicate of `decision`. The name of a tool that
  // no upstream offers is masked, since the agent chose it.
  json::Value ConcealDecision(json::Value predicate, const Decision& decision,
                              bool tool_is_offered);

  // ReceiptPredicate, for a predicate that ConcealDecision returned.
  json::Value ConcealedReceipt(json::Value predicate,
                               const Conclusion& conclusion);

  CaptureMode mode() const { return rule_.mode(); }

  // The salts that no key can recover, as in a salts file. Without them nobody
  // can disclose those values.
  const json::Object& salts() const { return salts_; }

 private:
  std::string Commit(json::Value& predicate, const Path& path,
                     const json::Value& value, CaptureMode mode);
  std::optional<std::string> Withhold(json::Value& predicate, const Path& path,
                                      CaptureMode mode);
  std::optional<std::string> Split(json::Value& predicate, Path path,
                                   const CaptureSide& side);
  void ConcealFact(json::Value& predicate, const Fact& fact);
  void ConcealApproval(json::Value& predicate, bool envelope_is_public);
  void ConcealOperation(json::Value& predicate);
  void ConcealResult(json::Value& predicate, const json::Value& result);
  CaptureMode ModeOf(const CaptureSide& side) const;

  const CaptureRule rule_;
  const CaptureKey* key_;
  json::Object salts_;
};

}  // namespace custody

#endif  // CORE_CAPTURE_CONCEALMENT_H_
