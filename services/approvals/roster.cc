#include "services/approvals/roster.h"

#include <absl/log/log.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/json/parse.h"
#include "core/text/unicode.h"
#include "platform/files/evidence_files.h"
#include "platform/files/files.h"

namespace custody {

Roster::Roster(FileSystem& files, const Clock& clock,
               const ApprovalsConfig& config)
    : files_(files),
      clock_(clock),
      general_{.paths = config.trusted_key_files} {
  if (!config.file.empty()) config_file_.emplace(files, clock, config.file);
  for (const auto& [tool, paths] : config.rule_key_files) {
    by_tool_[tool].paths = paths;
  }
}

Result<std::unique_ptr<Roster>> Roster::Open(FileSystem& files,
                                             const Clock& clock,
                                             const ApprovalsConfig& config) {
  RETURN_IF_ERROR(
      LoadPublicKeys<ApproverKeys>(files, config.trusted_key_files));
  for (const auto& paths : config.rule_key_files | std::views::values) {
    RETURN_IF_ERROR(LoadPublicKeys<ApproverKeys>(files, paths));
  }
  return std::unique_ptr<Roster>(new Roster(files, clock, config));
}

// Unlike start-up, this takes whatever lists the file holds, so that no other
// mistake in it can keep a removed key in force.
void Roster::ReloadLists() {
  const auto content =
      config_file_ ? config_file_->PollForChange() : std::nullopt;
  if (!content) return;
  const auto root = content->and_then([](const std::string& text) {
    return AsUtf8Text(text).and_then(
        [](std::string_view json) { return json::Parse(json); });
  });
  if (!root) {
    LOG(ERROR)
        << "APPROVER KEYS NOT RELOADED, the last good lists stay in force: "
        << config_file_->path() << ": " << Printable(root.error().message);
    return;
  }
  const auto list_in = [&](const json::Value& holder) {
    List list;
    for (const json::Value& path : holder["trustedKeys"].items()) {
      list.paths.push_back(
          JoinPath(ParentOf(config_file_->path()), path.text()));
    }
    return list;
  };
  const json::Value& section =
      root->Has("identity") ? (*root)["approvals"] : *root;
  general_ = list_in(section);
  // A rule stays in force until a restart, so one that is gone trusts nobody.
  for (List& list : by_tool_ | std::views::values) list = {};
  for (const json::Value& rule : section["tools"].items()) {
    const std::string tool(rule["tool"].text());
    if (rule.Has("trustedKeys")) {
      by_tool_[tool] = list_in(rule);
    } else {
      by_tool_.erase(tool);
    }
  }
}

const std::optional<PublicKey>& Roster::ReloadKey(const std::string& path) {
  auto entry = key_files_.find(path);
  if (entry == key_files_.end()) {
    entry =
        key_files_.emplace(path, KeyFile{.file = {files_, clock_, path}}).first;
  }
  KeyFile& known = entry->second;
  if (const auto content = known.file.PollForChange()) {
    const auto key = content->and_then([](const std::string& text) {
      return AsUtf8Text(text).and_then(PublicKey::FromPem);
    });
    LOG_IF(WARNING, !key) << path << " does not count as an approver's key: "
                          << Printable(key.error().message);
    known.key = key ? std::optional(*key) : std::nullopt;
    general_.approvers = nullptr;
    for (List& list : by_tool_ | std::views::values) list.approvers = nullptr;
  }
  return known.key;
}

std::shared_ptr<const Approvers> Roster::Current(List& list) {
  for (const std::string& path : list.paths) ReloadKey(path);
  if (list.approvers != nullptr) return list.approvers;
  Approvers approvers;
  for (const std::string& path : list.paths) {
    const std::optional<PublicKey>& key = key_files_.at(path).key;
    if (!key) continue;
    std::string name = NameOf(path);
    if (name.ends_with(".pub")) name.resize(name.size() - 4);
    approvers.keys.Add(*key);
    approvers.names.emplace(key->keyid(), std::move(name));
  }
  return list.approvers =
             std::make_shared<const Approvers>(std::move(approvers));
}

std::shared_ptr<const Approvers> Roster::For(
    const ApprovalRule& rule, std::span<const std::string> grant_signers) {
  const std::scoped_lock lock(mutex_);
  ReloadLists();
  const auto own = by_tool_.find(rule.tool);
  auto all = Current(own != by_tool_.end() ? own->second : general_);
  if (!rule.excludes_grant_signers) return all;
  auto others = std::make_shared<Approvers>();
  for (const PublicKey& key : all->keys.keys()) {
    if (std::ranges::contains(grant_signers, key.keyid())) continue;
    others->keys.Add(key);
    others->names.emplace(key.keyid(), all->names.at(key.keyid()));
  }
  return others;
}

ApproverKeys Roster::Everyone() {
  const std::scoped_lock lock(mutex_);
  ReloadLists();
  ApproverKeys everyone = Current(general_)->keys;
  for (List& list : by_tool_ | std::views::values) {
    for (const PublicKey& key : Current(list)->keys.keys()) everyone.Add(key);
  }
  return everyone;
}

}  // namespace custody
