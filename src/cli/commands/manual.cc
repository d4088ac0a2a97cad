#include "cli/commands.h"

namespace berth::cli {
namespace {

constexpr const char* kOpening = R"(.TH BERTH 1
.nh
.ad l
.SH NAME
berth \- give each GPU job the right GPUs
.SH SYNOPSIS
.B berth
.I COMMAND
.RI [ OPTIONS ]
.SH DESCRIPTION
berth queues jobs, notebooks and pipelines for the GPUs of one server or of a Kubernetes cluster, and says why each waits.
Its guide is in
.IR /usr/share/doc/berth .
.SH COMMANDS
)";
constexpr const char* kClosing = R"(.SH ENVIRONMENT
.TP
.B BERTH_STATE
The state folder of a server. Without it, a command goes to a server that runs on this machine, or else to a cluster.
.TP
.B KUBECONFIG
That cluster.
.TP
.B BERTH_SHAPES
A file that adds to the clouds' shapes and prices.
.SH EXIT STATUS
0 when done, 1 when refused or failed, and 2 for a wrong call.
.B run
and
.B exec
give the status of their command, or 125 when berth itself fails.
)";

// Escapes a line of text so that roff prints it literally.
std::string Line(std::string_view text) {
  std::string line = "\\&";
  for (const char c : text)
    line += c == '\\' ? "\\e" : c == '-' ? "\\-" : c == '\'' ? "\\(aq" : c == '`' ? "\\(ga" : std::string(1, c);
  return line + "\n";
}

Result<int> RunManual(const Arguments& /*arguments*/) {
  std::string page = kOpening;
  for (const Command& command : AllCommands()) {
    page += ".SS\n" + Line(fmt::format("berth {} {}", command.name, command.usage));
    page += Line(fmt::format("{}.", command.summary)) + ".PP\n.nf\n";
    for (const std::string& example : Split(Trim(command.examples), '\n')) page += Line(Trim(example));
    page += ".fi\n";
    for (const CommandOption& option : command.options)
      page += ".TP\n.B\n" + Line(SynopsisOf(option)) + Line(option.help);
  }
  Print(page + kClosing);
  return kDone;
}

}  // namespace

Command ManualCommand() {
  return {"manual", "Print the man page", "", "  berth manual | man -l -\n", {}, Command::Takes::kNothing, RunManual};
}

}  // namespace berth::cli
