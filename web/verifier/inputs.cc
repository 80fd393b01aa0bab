#include "web/verifier/inputs.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>

#include "core/base/digits.h"
#include "core/crypto/encoding.h"
#include "core/json/parse.h"
#include "core/merkle/key_document.h"
#include "core/merkle/leaf.h"
#include "core/text/utf8.h"

namespace custody::web {
namespace {

Result<std::string> ReadText(const json::Value& file) {
  const std::optional<std::string> bytes = FromBase64(file.text());
  if (!bytes) return Fail("the file cannot be read");
  if (bytes->starts_with("\xFF\xFE") || bytes->starts_with("\xFE\xFF")) {
    return Fail("this is UTF-16; save it as UTF-8");
  }
  return std::string(WithoutByteOrderMark(*bytes));
}

// A PEM file or, for a log, the key document that it publishes.
Result<KeySet> ReadKeys(const json::Value& file, bool of_log) {
  ASSIGN_OR_RETURN(const std::string text, ReadText(file));
  if (const auto document = json::Parse(text); document && of_log) {
    return ReadKeyDocument(*document);
  }
  ASSIGN_OR_RETURN(const PublicKey key, PublicKey::FromPem(text));
  KeySet keys;
  keys.Add(key);
  return keys;
}

Result<MemoryTree> ReadLogCopy(const json::Value& file) {
  ASSIGN_OR_RETURN(const std::string text, ReadText(file));
  MemoryTree copy;
  LeafReader reader("line ", [&](const Leaf& leaf) {
    copy.Append(leaf.hash);
    return Status();
  });
  std::string_view rest = text;
  while (rest.contains('\n')) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(line.size() + 1);
    RETURN_IF_ERROR(reader.Take(line));
  }
  RETURN_IF_ERROR(reader.TakeTail(rest));
  return copy;
}

// Such as "stripe.refund=2, *=1".
Status ReadApprovers(std::string_view text, Bar& bar) {
  std::string words(text);
  std::ranges::replace(words, ',', ' ');
  for (const auto word : std::views::split(words, ' ')) {
    const std::string_view demand(word);
    if (!demand.empty() && !bar.DemandApprovers(demand)) {
      return Fail("write TOOL=N, such as stripe.refund=2");
    }
  }
  return {};
}

Status ReadLifetime(std::string_view text, Bar& bar) {
  const uint32_t seconds = ParseDigits<uint32_t>(text).value_or(0);
  if (seconds == 0) return Fail("write a whole number of seconds above zero");
  bar.max_approval_lifetime = std::chrono::seconds(seconds);
  return {};
}

json::Object Place(std::string_view input, size_t index) {
  return json::Object().Set("input", input).Set("index", index);
}

void NoteProblem(std::string_view input, size_t index, const Status& status,
                 Inputs& inputs) {
  if (status) return;
  inputs.problems.emplace_back(
      Place(input, index).Set("message", status.error().message));
}

void ReadRole(const json::Value& files, std::string_view input, KeySet& role,
              Inputs& inputs) {
  size_t index = 0;
  for (const json::Value& file : files[input].items()) {
    const auto add = [&](const KeySet& keys) {
      for (const PublicKey& key : keys.keys()) {
        role.Add(key);
        inputs.keys.emplace_back(Place(input, index).Set("keyid", key.keyid()));
      }
    };
    NoteProblem(input, index, ReadKeys(file, input == "logKeys").transform(add),
                inputs);
    ++index;
  }
}

Status AddDisclosure(const json::Value& file, json::Array& disclosures) {
  ASSIGN_OR_RETURN(json::Value disclosure, ReadJson(file));
  if (disclosure.object() == nullptr) return Fail("this is not a disclosure");
  disclosures.push_back(std::move(disclosure));
  return {};
}

void ReadFiles(const json::Value& files, Inputs& inputs) {
  Trust& trust = inputs.trust;
  ReadRole(files, "issuerKeys", trust.issuers, inputs);
  ReadRole(files, "principalKeys", trust.principals, inputs);
  ReadRole(files, "approvalKeys", trust.approvers, inputs);
  ReadRole(files, "logKeys", trust.logs, inputs);
  ReadRole(files, "upstreamKeys", trust.upstreams, inputs);
  KeySet sdks;
  ReadRole(files, "sdkKeys", sdks, inputs);
  for (const PublicKey& key : sdks.keys()) trust.AddSdkKey(key);

  for (const json::Value& file : files["logCopy"].items()) {
    trust.log_copy = ReadLogCopy(file);
  }
  size_t index = 0;
  for (const json::Value& file : files["disclosures"].items()) {
    NoteProblem("disclosures", index++, AddDisclosure(file, inputs.disclosures),
                inputs);
  }
}

void ReadSettings(const json::Value& settings, Inputs& inputs) {
  const auto given = [&](std::string_view name) -> std::optional<std::string> {
    if (settings[name].text().empty()) return std::nullopt;
    return std::string(settings[name].text());
  };
  const auto read = [&](std::string_view name,
                        const std::function<Status(std::string_view)>& use) {
    if (const auto text = given(name)) NoteProblem(name, 0, use(*text), inputs);
  };
  const auto ticked = [&](std::string_view name) {
    return settings[name].boolean() == true;
  };
  Trust& trust = inputs.trust;
  trust.log_id = given("logId");
  trust.stripe_secret = given("stripeSecret");
  trust.github_secret = given("githubSecret");
  read("captureKey", [&](std::string_view text) -> Status {
    ASSIGN_OR_RETURN(trust.capture_key, CaptureKey::Parse(text));
    return {};
  });
  Bar& bar = trust.bar;
  bar.strict = ticked("requireStrict");
  bar.proven = ticked("requireProven");
  bar.upstream_signature = ticked("requireUpstream");
  bar.whole_binding = ticked("requireWholeBinding");
  bar.single_use = ticked("requireSingleUse");
  if (bar.single_use && !trust.log_copy) {
    NoteProblem("requireSingleUse", 0, Fail("this needs a copy of the log"),
                inputs);
  }
  read("requireApprovers",
       [&](std::string_view text) { return ReadApprovers(text, bar); });
  read("maxApprovalLifetime",
       [&](std::string_view text) { return ReadLifetime(text, bar); });
}

}  // namespace

Inputs ReadInputs(const json::Value& question) {
  Inputs inputs;
  ReadFiles(question["files"], inputs);
  ReadSettings(question["settings"], inputs);
  return inputs;
}

Result<json::Value> ReadJson(const json::Value& file) {
  ASSIGN_OR_RETURN(const std::string text, ReadText(file));
  return json::Parse(text);
}

}  // namespace custody::web
