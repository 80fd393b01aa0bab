#include "web/verifier/entry.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/json/parse.h"
#include "core/json/write.h"
#include "core/receipt/statement.h"
#include "core/verify/verifier.h"
#include "web/verifier/account.h"
#include "web/verifier/inputs.h"

namespace custody::web {
namespace {

// The one that names the receipt. A lone receipt takes one that does not, as it
// would from --disclose, and the checks then say so.
std::optional<size_t> ChooseDisclosure(const json::Array& disclosures,
                                       const json::Value& bundle, bool lone) {
  if (disclosures.empty()) return std::nullopt;
  const json::Value statement = PeekStatement(bundle["envelope"]);
  const std::string_view id = statement["predicate"]["receiptId"].text();
  for (size_t i = 0; i < disclosures.size(); ++i) {
    if (disclosures[i]["receiptId"].text() == id) return i;
  }
  return lone ? std::optional<size_t>(0) : std::nullopt;
}

Result<json::Value> Judge(const Verifier& verifier,
                          const json::Array& disclosures,
                          const json::Value& file, bool lone) {
  ASSIGN_OR_RETURN(const json::Value bundle, ReadJson(file));
  const auto chosen = ChooseDisclosure(disclosures, bundle, lone);
  const json::Value* disclosure = chosen ? &disclosures[*chosen] : nullptr;
  ASSIGN_OR_RETURN(const Report report, verifier.Verify(bundle, disclosure));
  json::Value verdict = report.ToJson();
  // JavaScript would round its numbers. The account has it as text.
  verdict.Take("statement");
  if (chosen) verdict.object()->Set("disclosure", *chosen);
  if (!report.statement.is_null()) {
    verdict.object()->Set("account", AccountOf(report.statement, bundle,
                                               verifier.trust(), disclosure));
  }
  return verdict;
}

json::Value Answer(const json::Value& question) {
  Inputs inputs = ReadInputs(question);
  json::Array verdicts;
  // Leaving out an input that cannot be read could lower the bar.
  if (inputs.problems.empty()) {
    const Verifier verifier(std::move(inputs.trust));
    const json::Array& files = question["files"]["receipts"].items();
    for (const json::Value& file : files) {
      auto verdict =
          Judge(verifier, inputs.disclosures, file, files.size() == 1);
      verdicts.push_back(
          verdict ? *std::move(verdict)
                  : json::Object().Set("error", verdict.error().message));
    }
  }
  return json::Object()
      .Set("keys", std::move(inputs.keys))
      .Set("problems", std::move(inputs.problems))
      .Set("verdicts", std::move(verdicts));
}

}  // namespace
}  // namespace custody::web

const char* CustodyVerify(const char* question) {
  static auto& answer = *new std::string();
  answer = custody::json::Compact(
      custody::web::Answer(custody::json::Parse(question).value_or(nullptr)));
  return answer.c_str();
}
