// An Operation as gRPC carries it.

#ifndef SERVICES_APPROVALS_OPERATIONS_WIRE_H_
#define SERVICES_APPROVALS_OPERATIONS_WIRE_H_

#include "agent_custody/v1/operations.grpc.pb.h"
#include "core/json/write.h"
#include "services/approvals/operations/operations.h"

namespace custody {

inline void WriteOperation(const Operation& operation,
                           agent_custody::v1::Operation& out) {
  out.set_record(json::Compact(operation.Record()));
  out.set_evidence(json::Compact(operation.evidence));
}

inline Result<Operation> ReadOperation(const agent_custody::v1::Operation& in) {
  return Operation::FromRecord(in.record(), in.evidence());
}

}  // namespace custody

#endif  // SERVICES_APPROVALS_OPERATIONS_WIRE_H_
