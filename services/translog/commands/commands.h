#ifndef SERVICES_TRANSLOG_COMMANDS_COMMANDS_H_
#define SERVICES_TRANSLOG_COMMANDS_COMMANDS_H_

#include "platform/flags/command.h"

namespace custody {

// Makes `program` custody-translog: gRPC, and HTTP on request.
void DefineTranslogService(Command& program);

// Each adds a subcommand of `agent-custody`.
void AddLogCommand(Command& program);
void AddLogAdminCommand(Command& program);

}  // namespace custody

#endif  // SERVICES_TRANSLOG_COMMANDS_COMMANDS_H_
