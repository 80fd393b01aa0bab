#ifndef CORE_RECEIPT_EXECUTION_H_
#define CORE_RECEIPT_EXECUTION_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/json/value.h"

namespace custody {

enum class ExecutionStatus : uint8_t {
  kExecuted,  // The tool answered.
  kFailed,    // The tool answered with isError.
  kError,     // The call went out and no result came back.
  kDenied,    // The grant, the approval or the policy refused it.
  kWithheld,  // It was allowed but not forwarded.
};

std::string_view NameOf(ExecutionStatus status);
std::optional<ExecutionStatus> ParseExecutionStatus(std::string_view name);

constexpr bool Ran(ExecutionStatus status) {
  return status == ExecutionStatus::kExecuted ||
         status == ExecutionStatus::kFailed;
}

constexpr bool WasForwarded(ExecutionStatus status) {
  return Ran(status) || status == ExecutionStatus::kError;
}

// What became of a call.
struct Execution {
  ExecutionStatus status = ExecutionStatus::kDenied;
  std::string reason;  // Unless it ran.
  json::Value result;  // If it ran.

  // An MCP tool result, as the upstream sent it.
  static Execution Answered(json::Value result);

  // The receipt's `execution` member.
  json::Value ToJson() const;
};

}  // namespace custody

#endif  // CORE_RECEIPT_EXECUTION_H_
