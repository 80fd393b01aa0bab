#include "services/gateway/policy/policy.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/crypto/hash.h"
#include "core/json/key_case.h"
#include "core/json/parse.h"
#include "platform/files/files.h"
#include "services/gateway/policy/complexity.h"
#include "services/gateway/policy/context.h"

namespace custody {
namespace {

struct Notes {
  std::vector<std::string> policies;
  std::vector<std::string> reasons;
  std::vector<std::string> errors;

  CedarSink sink() {
    return {this, [](void* context, CedarNote note, CedarText text) {
              Notes& notes = *static_cast<Notes*>(context);
              auto& list = note == CedarNote::kPolicy   ? notes.policies
                           : note == CedarNote::kReason ? notes.reasons
                                                        : notes.errors;
              list.emplace_back(text.data, text.size);
            }};
  }
};

Status RefuseVariants(const json::Value& value, const ReadPlace& reads) {
  if (reads.members.empty()) return {};
  for (const json::Value& item : value.items()) {
    RETURN_IF_ERROR(RefuseVariants(item, reads));
  }
  for (const auto& [key, place] : reads.members) {
    RETURN_IF_ERROR(json::RefuseCaseVariantOf(key, value.members()));
    RETURN_IF_ERROR(RefuseVariants(value[key], place));
  }
  return {};
}

// Puts policy2 before policy10.
bool InFileOrder(const std::string& a, const std::string& b) {
  return a.size() != b.size() ? a.size() < b.size() : a < b;
}

}  // namespace

Result<std::shared_ptr<const Policy>> Policy::Parse(std::string_view content,
                                                    std::string_view schema) {
  ASSIGN_OR_RETURN(const std::string_view text, AsUtf8Text(content));
  RETURN_IF_ERROR(CheckComplexity(text));
  Notes notes;
  Parsed parsed(CedarParse(ToCedar(text), ToCedar(schema), notes.sink()),
                CedarFree);
  if (parsed == nullptr) return Fail("{}", Join(notes.errors, "; "));
  // Each operator in a chain such as `a || b || c` adds two levels.
  constexpr int kMaxExpressionDepth = 4096;
  std::vector<json::Value> policies;
  for (const std::string& policy : notes.policies) {
    ASSIGN_OR_RETURN(policies.emplace_back(),
                     InContext("a condition is too long; split it",
                               json::Parse(policy, kMaxExpressionDepth)));
  }
  return std::shared_ptr<const Policy>(
      new Policy(std::move(parsed), policies, Sha256({content}).Hex()));
}

Policy::Policy(Parsed parsed, std::span<const json::Value> policies,
               std::string digest)
    : parsed_(std::move(parsed)),
      reads_(policies),
      digest_(std::move(digest)),
      has_permit_(std::ranges::any_of(policies, [](const json::Value& policy) {
        return policy["effect"].text() == "permit";
      })) {}

Status Policy::RefuseCaseVariants(std::string_view tool,
                                  const json::Value& args,
                                  const json::Value& input) const {
  for (const auto& [part, reads] : reads_.For(tool).members) {
    if (part == "args") RETURN_IF_ERROR(RefuseVariants(args, reads));
    if (part == "input") RETURN_IF_ERROR(RefuseVariants(input, reads));
  }
  return {};
}

PolicyDecision Policy::Decide(const Grant& grant, std::string_view tool,
                              const json::Value& args, const json::Value& facts,
                              const json::Value& input) const {
  const ReadPlace& reads = reads_.For(tool);
  json::Value grant_part;
  if (reads.whole || reads.members.contains("grant")) {
    grant_part = json::Object()
                     .Set("principal", grant.principal)
                     .Set("scopes", grant.scopes);
  }
  CedarContext context(reads);
  context.Add("args", args);
  context.Add("facts", facts);
  context.Add("input", input);
  context.Add("grant", grant_part);

  Notes notes;
  const bool allowed =
      CedarAllows(parsed_.get(), ToCedar(grant.agent), ToCedar(tool),
                  context.nodes().data(), context.nodes().size(), notes.sink());
  std::ranges::sort(notes.reasons, InFileOrder);
  return {.allow = allowed && notes.errors.empty(),
          .reasons = std::move(notes.reasons),
          .errors = std::move(notes.errors),
          .policy_digest = digest_};
}

}  // namespace custody
