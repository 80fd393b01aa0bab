#include "services/gateway/policy/policy_file.h"

#include <absl/log/log.h>

#include <cctype>
#include <utility>

#include "core/crypto/hash.h"
#include "core/json/write.h"
#include "core/text/unicode.h"

namespace custody {

PolicyFile::PolicyFile(FileSystem& files, const Clock& clock,
                       const std::string& path, std::string history_path,
                       std::string schema)
    : files_(files),
      clock_(clock),
      history_path_(std::move(history_path)),
      schema_(std::move(schema)),
      file_(files, clock, path) {}

Result<std::unique_ptr<PolicyFile>> PolicyFile::Open(FileSystem& files,
                                                     const Clock& clock,
                                                     const std::string& path,
                                                     std::string history_path,
                                                     std::string schema) {
  std::unique_ptr<PolicyFile> opened(new PolicyFile(
      files, clock, path, std::move(history_path), std::move(schema)));
  ASSIGN_OR_RETURN(opened->policy_,
                   opened->Parse(opened->file_.PollForChange().value()));
  LOG_IF(WARNING, !opened->policy_->has_permit()) << path << ": " << kNoPermit;
  return opened;
}

std::shared_ptr<const Policy> PolicyFile::Current() {
  const std::scoped_lock lock(mutex_);
  if (const auto content = file_.PollForChange()) Reload(*content);
  return policy_;
}

Result<std::shared_ptr<const Policy>> PolicyFile::Parse(
    const Result<std::string>& content) const {
  RETURN_IF_ERROR(content);
  auto policy = Policy::Parse(*content, schema_);
  if (policy) return policy;
  const std::string& cause = policy.error().message;
  return Fail("{}:{}{}", file_.path(),
              std::isdigit(cause.front()) != 0 ? "" : " ", cause);
}

void PolicyFile::Reload(const Result<std::string>& content) {
  const auto next = Parse(content);
  json::Object event =
      json::Object()
          .Set("at", FormatInstant(clock_.Now()))
          .Set("file", file_.path())
          .Set("event", next ? "reloaded" : "refused")
          .Set("from", policy_->digest())
          .Set("to", content ? Sha256({*content}).Hex() : json::Value());
  if (next) {
    policy_ = *next;
    LOG(INFO) << "policy reloaded: " << policy_->digest();
    if (!policy_->has_permit()) {
      event.Set("warnings", std::vector{std::string(kNoPermit)});
      LOG(WARNING) << kNoPermit;
    }
  } else {
    event.Set("errors", std::vector{next.error().message});
    LOG(ERROR) << "POLICY NOT RELOADED, the last good one stays in force: "
               << Printable(next.error().message);
  }
  const Status noted =
      files_.Open(history_path_, OpenMode::kAppend, Access::kDefault)
          .and_then([&](auto file) {
            return file->Append(json::Compact(std::move(event)) + "\n");
          });
  LOG_IF(ERROR, !noted) << noted.error().message;
}

}  // namespace custody
