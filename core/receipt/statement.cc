#include "core/receipt/statement.h"

#include <utility>

#include "core/crypto/encoding.h"
#include "core/dsse/envelope.h"
#include "core/json/parse.h"
#include "core/json/write.h"

namespace custody {

json::Value SubjectOf(const json::Value& predicate) {
  json::Array subject;
  subject.emplace_back(
      json::Object()
          .Set("name",
               Format("tool-call:{}:{}", predicate["tool"]["name"].text(),
                      predicate["receiptId"].text()))
          .Set("digest", json::Object().Set(
                             "sha256", predicate["request"]["argsDigest"])));
  return subject;
}

json::Value SignStatement(std::string_view predicate_type,
                          const json::Value& predicate, const Signer& issuer) {
  // Spelled out, in canonical order, to save copying the predicate.
  std::string statement = Format(
      R"({{"_type":"{}","predicate":{},"predicateType":"{}","subject":{}}})",
      kStatementType, json::CanonicalWithDigits(predicate), predicate_type,
      json::Canonical(SubjectOf(predicate)));
  return Sign(kStatementPayloadType, std::move(statement), issuer).ToJson();
}

json::Value PeekStatement(const json::Value& envelope) {
  const auto payload = FromBase64(envelope["payload"].text());
  return json::Parse(payload.value_or("")).value_or(nullptr);
}

Leaf LeafOf(const json::Value& envelope) {
  return Leaf::Of(json::Canonical(envelope));
}

json::Value MakeBundle(json::Value envelope, json::Value tree_head,
                       const InclusionProof& inclusion) {
  return json::Object()
      .Set("envelope", std::move(envelope))
      .Set("treeHead", std::move(tree_head))
      .Set("inclusion", inclusion.ToJson());
}

}  // namespace custody
