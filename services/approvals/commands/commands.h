#ifndef SERVICES_APPROVALS_COMMANDS_COMMANDS_H_
#define SERVICES_APPROVALS_COMMANDS_COMMANDS_H_

#include "platform/flags/command.h"

namespace custody {

// Makes `program` custody-approvals, which serves gRPC.
void DefineService(Command& program);

// Each adds subcommands to `agent-custody approvals`.
void AddApproverCommands(Command& approvals);
void AddOperatorCommands(Command& approvals);

}  // namespace custody

#endif  // SERVICES_APPROVALS_COMMANDS_COMMANDS_H_
