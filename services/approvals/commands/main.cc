#include "services/approvals/commands/commands.h"

int main(int argc, char** argv) {
  if (argv[0] == custody::kCliName) {
    return custody::RunProgram(
        argv[0], "", argc, argv, [](custody::Command& program) {
          custody::Command approvals = program.AddSubcommand(
              "approvals", "Review, approve and deny agents' requests");
          custody::AddApproverCommands(approvals);
          custody::AddOperatorCommands(approvals);
          approvals.SetFooter(
              "Example:\n"
              "  agent-custody approvals list --config custody/gateway.json\n"
              "  agent-custody approvals approve ID --config "
              "custody/gateway.json --key approver.key");
        });
  }
  return custody::RunProgram(
      "custody-approvals",
      "Checks approvals and spends each at most once, over gRPC.", argc, argv,
      custody::DefineService);
}
