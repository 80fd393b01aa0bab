#include "cli/commands.h"

int main(int argc, char** argv) {
  namespace cli = custody::cli;
  return custody::RunProgram(
      "agent-custody",
      "A gate for AI agents' tool calls: people sign the sensitive ones, and "
      "every call leaves a receipt that anyone can verify offline.",
      argc, argv, [argv](custody::Command& program) {
        cli::AddInit(program);
        cli::AddKeygen(program);
        cli::AddGrant(program);
        cli::AddDelegate(program);
        cli::AddToken(program);
        cli::AddHandovers(program, argv);
        cli::AddApprove(program);
        cli::AddCountersign(program);
        cli::AddVerify(program);
        cli::AddAudit(program);
        cli::AddExport(program);
        cli::AddReveal(program);
        cli::AddVerifyPerathos(program);
        cli::AddWitness(program);
        cli::AddLogCheck(program);
        cli::AddLogExport(program);
        program.SetFooter("Start with `agent-custody init --help`.");
      });
}
