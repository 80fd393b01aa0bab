#ifndef SERVICES_TRANSLOG_LOG_COMMAND_H_
#define SERVICES_TRANSLOG_LOG_COMMAND_H_

#include "platform/flags/command.h"

namespace custody {

// Adds `agent-custody log`, which serves a log file over HTTP.
void AddLogCommand(Command& program);

}  // namespace custody

#endif  // SERVICES_TRANSLOG_LOG_COMMAND_H_
