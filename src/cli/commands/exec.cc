#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/targets.h"
#include "cli/terminal.h"
#include "report/workload_state.h"

namespace berth::cli {
namespace {

std::vector<Fd> Copies(std::initializer_list<int> fds) {
  std::vector<Fd> copies;
  for (const int fd : fds) copies.push_back(Duplicate(fd));
  return copies;
}

// The server kills the command when the connection closes, so a signal that ends this process ends the command too.
Result<int> AwaitExit(client::Client& client) {
  while (true) {
    if (auto reply = BERTH_TRY(client.Receive(-1)))
      return static_cast<int>(BERTH_TRY(std::move(*reply).Accepted())["exitCode"].AsInt());
  }
}

Result<int> RunOnTerminal(client::Client& client, ExecRequest request) {
  request.term = EnvironmentOr("TERM", "xterm");
  Terminal terminal;
  const Fd far_end = BERTH_TRY(terminal.OpenFarEnd());
  BERTH_TRY(client.Send(request, Copies({far_end.get(), far_end.get(), far_end.get()})));
  const int signal = terminal.Relay(client.fd());
  return signal != 0 ? 128 + signal : AwaitExit(client);
}

Result<int> RunExec(const Arguments& arguments) {
  client::Client client = BERTH_TRY(Connect(arguments));
  if (client.address().cluster) return Fail("on a cluster, use `kubectl exec`");
  const Value workload = BERTH_TRY(FetchWorkload(client, arguments));
  const std::vector<Value> pods = BERTH_TRY(FetchPods(client, workload));
  const auto running = std::ranges::find(pods, "Running", report::StateOf);
  if (running == pods.end())
    return Fail("{} is not running. {}", KeyOf(workload).Title(), report::Explain(workload, SystemClock().Now()));
  const ExecRequest request{KeyOf(*running).ns, KeyOf(*running).name, arguments.Get("container"), arguments.command};
  if (arguments.Has("tty") && isatty(STDIN_FILENO) != 0) return RunOnTerminal(client, request);
  if (arguments.Has("tty")) Tell("standard input is not a terminal, so -t has no effect");
  const Fd nothing = BERTH_TRY(OpenFile("/dev/null", O_RDONLY));
  BERTH_TRY(client.Send(request,
                        Copies({arguments.Has("stdin") ? STDIN_FILENO : nothing.get(), STDOUT_FILENO, STDERR_FILENO})));
  return AwaitExit(client);
}

}  // namespace

Command ExecCommand() {
  return {"exec",
          "Run a command inside a running job, with its cards and environment",
          "[KIND/]NAME [OPTIONS] -- COMMAND...",
          "  berth exec job/train -- nvidia-smi\n"
          "  berth exec -it pod/train-0 -- bash\n",
          {{"-i,--stdin", "", "Pass standard input on"},
           {"-t,--tty", "", "Give it a terminal"},
           {"-c,--container", "NAME", "In this container (default: the first)"},
           kNamespaceOption,
           kStateOption},
          Command::Takes::kWordsAndCommand,
          RunExec};
}

}  // namespace berth::cli
