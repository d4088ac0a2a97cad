#include "cli/commands.h"

namespace berth::cli {

std::vector<Command> AllCommands() {
  return {ServeCommand(),    ControllerCommand(), AgentCommand(),      MonitorCommand(), RunJobCommand(),
          NotebookCommand(), PipelineCommand(),   DashboardCommand(),  ApplyCommand(),   GetCommand(),
          DescribeCommand(), DeleteCommand(),     CancelCommand(),     ReleaseCommand(), CheckpointCommand(),
          LabelCommand(),    LogsCommand(),       ExecCommand(),       WaitCommand(),    TopCommand(),
          UsageCommand(),    WhyCommand(),        PlanCommand(),       CheckCommand(),   SimulateCommand(),
          ExportCommand(),   FabricCommand(),     GpuCommand(),        DoctorCommand(),  MigrateCommand(),
          BackupCommand(),   RestoreCommand(),    CompletionCommand(), ManualCommand(),  VersionCommand()};
}

}  // namespace berth::cli
