#include "core/capture/note.h"

#include <algorithm>
#include <string_view>
#include <utility>

namespace custody {
namespace {

constexpr size_t kMaxPaths = 1024;

constexpr std::string_view kWhollyClear[] = {
    "receiptId",  "timestamp", "issuer",        "principal", "agent",
    "delegation", "tool",      "authorization", "capture"};

// Something under these may be withheld, but not they themselves.
constexpr std::string_view kNeverReplaced[] = {"facts",
                                               "request",
                                               "request.argsDigest",
                                               "request.provenance",
                                               "execution",
                                               "execution.status",
                                               "execution.provenance",
                                               "execution.resultDigest",
                                               "execution.upstream",
                                               "execution.upstream.provider",
                                               "execution.result.isError",
                                               "policy",
                                               "policy.decision",
                                               "policy.reasons",
                                               "policy.policyDigest",
                                               "policy.enforced",
                                               "policy.provenance",
                                               "consumed",
                                               "consumed.provenance",
                                               "session",
                                               "session.provenance",
                                               "model",
                                               "model.provenance",
                                               "approval",
                                               "approval.status",
                                               "approval.requiredApprovers",
                                               "approval.checkedAt",
                                               "approval.consumedAt",
                                               "approval.approverKeyids",
                                               "approval.fields",
                                               "approval.provenance",
                                               "operation",
                                               "operation.idempotencyKey",
                                               "operation.lookupDigest",
                                               "operation.status",
                                               "operation.budget",
                                               "operation.originalReceiptId",
                                               "operation.provenance",
                                               "reconciliation",
                                               "reconciliation.original",
                                               "reconciliation.lookup"};

bool IsStructural(const Path& path) {
  if (path.front() == "facts" &&
      (path.size() <= 2 || path[2] == "tool" || path[2] == "provenance")) {
    return true;
  }
  return std::ranges::contains(kWhollyClear, path.front()) ||
         std::ranges::contains(kNeverReplaced, DisplayPath(path));
}

}  // namespace

Result<std::vector<Path>> ReadWithheldPaths(const json::Value& predicate) {
  std::vector<Path> paths;
  if (!predicate.Has("capture")) return paths;
  const json::Value& note = predicate["capture"];
  const std::string_view mode = note["mode"].text();
  if ((mode != "digest" && mode != "encrypted") ||
      note["withheld"].array() == nullptr) {
    return Fail("the capture note is malformed");
  }
  if (note["withheld"].items().size() > kMaxPaths) {
    return Fail("the capture note names more than {} paths", kMaxPaths);
  }
  for (const json::Value& entry : note["withheld"].items()) {
    Path path = entry.strings().value_or(Path());
    if (path.empty()) return Fail("the capture note has a malformed path");
    if (IsStructural(path)) {
      return Fail("{} may not be withheld", DisplayPath(path));
    }
    paths.push_back(std::move(path));
  }
  std::vector<Path> sorted = paths;
  std::ranges::sort(sorted);
  for (size_t i = 1; i < sorted.size(); ++i) {
    if (IsAtOrUnder(sorted[i], sorted[i - 1])) {
      return Fail("the capture note names {} twice over",
                  DisplayPath(sorted[i]));
    }
  }
  return paths;
}

}  // namespace custody
