#ifndef SERVICES_GATEWAY_COMMANDS_COMMANDS_H_
#define SERVICES_GATEWAY_COMMANDS_COMMANDS_H_

#include <string>

#include "platform/flags/command.h"

namespace custody {

inline void AddConfigFlag(Command& command, std::string& path) {
  command.Add("--config", "FILE", path, "The gateway.json").Required();
}

// Makes `program` custody-gateway, which serves gRPC.
void DefineService(Command& program);

// Each adds subcommands that `agent-custody` hands over to this program.
void AddGatewayCommand(Command& program);
void AddCheckCommand(Command& program);
void AddFsckCommand(Command& program);
void AddReceiptsCommand(Command& program);
void AddOperationCommands(Command& program);

}  // namespace custody

#endif  // SERVICES_GATEWAY_COMMANDS_COMMANDS_H_
