// The two kinds of record in a journal.

#ifndef SERVICES_GATEWAY_EVIDENCE_RECORDS_H_
#define SERVICES_GATEWAY_EVIDENCE_RECORDS_H_

#include <optional>
#include <string>

#include "core/capture/rule.h"
#include "core/json/value.h"

namespace custody {

// A call that is about to be forwarded.
struct Intent {
  json::Value predicate;  // The decision predicate, as it would be signed.
  std::optional<std::string> model;  // Left out under a private rule.
  std::optional<std::string> approval_id;
  std::optional<std::string> operation_id;
  CaptureMode capture = CaptureMode::kClear;
  json::Object salts;
  // Whether its authorization goes to the log first.
  bool precommit = false;

  static std::optional<Intent> FromRecord(json::Value& record);
  std::string ToRecord() const;
};

// A receipt that may not have reached the log.
struct SignedReceipt {
  std::string id;
  json::Value envelope;
  // The leaf that goes directly before it, if its call used an approval.
  std::optional<std::string> spent_leaf;
  json::Object salts;

  static std::optional<SignedReceipt> FromRecord(json::Value& record);
  std::string ToRecord() const;
};

}  // namespace custody

#endif  // SERVICES_GATEWAY_EVIDENCE_RECORDS_H_
