// Each adds one subcommand to `agent-custody`, and has a file of its own.

#ifndef CLI_COMMANDS_H_
#define CLI_COMMANDS_H_

#include "platform/flags/command.h"

namespace custody::cli {

void AddInit(Command& program);
void AddKeygen(Command& program);
void AddGrant(Command& program);
void AddDelegate(Command& program);
void AddToken(Command& program);

void AddApprove(Command& program);
void AddCountersign(Command& program);
void AddVerify(Command& program);
void AddAudit(Command& program);
void AddExport(Command& program);
void AddReveal(Command& program);
void AddVerifyPerathos(Command& program);
void AddWitness(Command& program);
void AddLogCheck(Command& program);
void AddLogExport(Command& program);

// Adds those that the services' programs carry out, given the same `argv`.
void AddHandovers(Command& program, char** argv);

}  // namespace custody::cli

#endif  // CLI_COMMANDS_H_
