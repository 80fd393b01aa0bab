#include "platform/rpc/status.h"

#include <absl/status/status.h>

#include <algorithm>
#include <utility>

#include "core/text/utf8.h"
#include "google/rpc/error_details.pb.h"
#include "google/rpc/status.pb.h"

namespace custody {
namespace {

using CodePair = std::pair<ErrorCode, grpc::StatusCode>;
constexpr CodePair kCodes[] = {
    {ErrorCode::kInvalid, grpc::INVALID_ARGUMENT},
    {ErrorCode::kNotFound, grpc::NOT_FOUND},
    {ErrorCode::kAlreadyExists, grpc::ALREADY_EXISTS},
    {ErrorCode::kUnauthenticated, grpc::UNAUTHENTICATED},
    {ErrorCode::kPermissionDenied, grpc::PERMISSION_DENIED},
    {ErrorCode::kFailedPrecondition, grpc::FAILED_PRECONDITION},
    {ErrorCode::kOverloaded, grpc::RESOURCE_EXHAUSTED},
    {ErrorCode::kUnavailable, grpc::UNAVAILABLE},
};

}  // namespace

grpc::Status ToGrpcStatus(const Status& status) {
  if (status) return grpc::Status::OK;
  // The message travels in metadata, which peers limit to a few kilobytes.
  constexpr size_t kMaxMessageBytes = 1024;
  const Error& error = status.error();
  const grpc::Status plain(
      std::ranges::find(kCodes, error.code, &CodePair::first)->second,
      ToUtf8(error.message.substr(0, kMaxMessageBytes)));
  google::rpc::ErrorInfo info;
  info.set_reason(error.reason != nullptr ? error.reason : CodeName(plain));
  info.set_domain("agent-custody");
  google::rpc::Status details;
  details.set_code(plain.error_code());
  details.set_message(plain.error_message());
  std::ignore = details.add_details()->PackFrom(info);
  return {plain.error_code(), plain.error_message(),
          details.SerializeAsString()};
}

Status FromGrpcStatus(const grpc::Status& status) {
  if (status.ok()) return {};
  if (status.error_code() == grpc::DEADLINE_EXCEEDED) {
    return Fail(ErrorCode::kUnavailable, "no answer in time ({})",
                ToUtf8(status.error_message()));
  }
  const auto* known =
      std::ranges::find(kCodes, status.error_code(), &CodePair::second);
  return Fail(
      known == std::end(kCodes) ? ErrorCode::kUnavailable : known->first, "{}",
      ToUtf8(status.error_message()));
}

std::string CodeName(const grpc::Status& status) {
  return absl::StatusCodeToString(
      static_cast<absl::StatusCode>(status.error_code()));
}

}  // namespace custody
