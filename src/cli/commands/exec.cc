#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "cli/commands.h"
#include "cli/pod_streams.h"
#include "cli/targets.h"
#include "cli/terminal.h"
#include "client/cluster/kube_backend.h"
#include "manifest/core/pod.h"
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
  const Fd signals = WatchSignals({SIGTERM, SIGHUP, SIGINT});
  PseudoTerminal terminal = BERTH_TRY(PseudoTerminal::Open());
  const RawMode raw;
  BERTH_TRY(client.Send(request, Copies({terminal.far_end(), terminal.far_end(), terminal.far_end()})));
  terminal.Relay(client.fd(), signals.get());
  if (const int signal = TakeSignal(signals)) return 128 + signal;
  terminal.Drain();
  return AwaitExit(client);
}

Result<int> RunOnCluster(client::Client& client, const Value& pod, PodStreams::Options options) {
  Findings ignored;
  const std::vector<manifest::Container> containers = manifest::ReadPod(Field(pod, ignored)).containers;
  options.container = containers[BERTH_TRY(manifest::FindContainer(containers, options.container))].name;
  PodStreams streams = BERTH_TRY(PodStreams::Open(client.address().cluster->api().session(), KeyOf(pod), options));
  const Fd signals = WatchSignals({SIGTERM, SIGHUP, SIGINT});
  const std::optional<int> status = BERTH_TRY(streams.Relay(signals.get()));
  return status ? *status : 128 + TakeSignal(signals);
}

Result<int> RunExec(const Arguments& arguments) {
  client::Client client = BERTH_TRY(Connect(arguments));
  const Value workload = BERTH_TRY(FetchWorkload(client, arguments));
  const std::vector<Value> pods = BERTH_TRY(FetchPods(client, workload));
  const auto running = std::ranges::find(pods, "Running", report::StateOf);
  if (running == pods.end())
    return Fail("{} is not running. {}", KeyOf(workload).Title(), report::Explain(workload, SystemClock().Now()));
  const ExecRequest request{KeyOf(*running).ns, KeyOf(*running).name, arguments.Get("container"), arguments.command};
  const bool is_terminal = arguments.Has("tty") && isatty(STDIN_FILENO) != 0;
  if (arguments.Has("tty") && !is_terminal) Tell("standard input is not a terminal, so -t has no effect");
  if (client.address().cluster)
    return RunOnCluster(client, *running,
                        {request.container, request.command, is_terminal || arguments.Has("stdin"), is_terminal});
  if (is_terminal) return RunOnTerminal(client, request);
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
           kStateOption,
           kKubeconfigOption,
           kContextOption},
          Command::Takes::kWordsAndCommand,
          RunExec};
}

}  // namespace berth::cli
