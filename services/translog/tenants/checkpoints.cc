#include "services/translog/tenants/checkpoints.h"

#include <utility>
#include <vector>

#include "core/base/digits.h"
#include "core/json/write.h"
#include "platform/files/files.h"

namespace custody {

Result<std::unique_ptr<Checkpoints>> Checkpoints::Open(
    FileSystem& files, const std::string& root, const std::string& tenant) {
  auto opened =
      std::make_unique<Checkpoints>(files, JoinPath(root, tenant), tenant);
  RETURN_IF_ERROR(
      CreateDirectories(files, opened->directory_, Access::kDefault));
  ASSIGN_OR_RETURN(const auto entries, files.List(opened->directory_));
  for (const DirectoryEntry& entry : entries) {
    const auto size =
        ParseDigits<uint64_t>(entry.name.substr(0, entry.name.find('.')));
    if (size && entry.name == Format("{}.json", *size)) {
      opened->sizes_.insert(*size);
    }
  }
  if (opened->sizes_.empty()) return opened;
  const std::string path = opened->PathOf(*opened->sizes_.rbegin());
  ASSIGN_OR_RETURN(const json::Value record, ReadJsonFile(files, path));
  ASSIGN_OR_RETURN(opened->latest_,
                   InContext(path, opened->Describe(record["envelope"])));
  return opened;
}

std::string Checkpoints::PathOf(uint64_t size) const {
  return JoinPath(directory_, Format("{}.json", size));
}

Result<Checkpoints::Latest> Checkpoints::Describe(
    const json::Value& envelope) const {
  ASSIGN_OR_RETURN(const Envelope read, Envelope::FromJson(envelope));
  ASSIGN_OR_RETURN(const TreeHead head, TreeHead::FromEnvelope(read));
  return Latest{.head = head,
                .record = head.ToRecord(tenant_)
                              .Set("signedAt", FormatInstant(head.timestamp))
                              .Set("envelope", envelope)};
}

std::optional<Checkpoints::Latest> Checkpoints::latest() const {
  const std::scoped_lock lock(mutex_);
  return latest_;
}

size_t Checkpoints::count() const {
  const std::scoped_lock lock(mutex_);
  return sizes_.size();
}

Status Checkpoints::Publish(const json::Value& envelope) {
  ASSIGN_OR_RETURN(Latest next, Describe(envelope));
  const std::string text = json::Pretty(next.record);
  RETURN_IF_ERROR(
      ReplaceFileDurably(files_, PathOf(next.head.tree.size), text));
  RETURN_IF_ERROR(
      ReplaceFileDurably(files_, JoinPath(directory_, "latest.json"), text));
  const std::scoped_lock lock(mutex_);
  sizes_.insert(next.head.tree.size);
  latest_ = std::move(next);
  return {};
}

Result<json::Array> Checkpoints::From(uint64_t first_size, size_t limit) const {
  json::Array records;
  std::vector<uint64_t> sizes;
  {
    const std::scoped_lock lock(mutex_);
    auto next = sizes_.lower_bound(first_size);
    while (next != sizes_.end() && sizes.size() < limit) {
      sizes.push_back(*next++);
    }
  }
  for (const uint64_t size : sizes) {
    auto record = ReadJsonFile(files_, PathOf(size));
    if (!record) {
      return Fail(ErrorCode::kUnavailable, "{}", record.error().message);
    }
    records.push_back(*std::move(record));
  }
  return records;
}

}  // namespace custody
