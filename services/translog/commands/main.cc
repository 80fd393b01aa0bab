#include "services/translog/commands/commands.h"

int main(int argc, char** argv) {
  if (argv[0] == custody::kCliName) {
    return custody::RunProgram(argv[0], "", argc, argv,
                               [](custody::Command& program) {
                                 custody::AddLogCommand(program);
                                 custody::AddLogAdminCommand(program);
                               });
  }
  return custody::RunProgram(
      "custody-translog",
      "Keeps the transparency log, and serves appends and proofs over gRPC "
      "and HTTP.",
      argc, argv, custody::DefineTranslogService);
}
