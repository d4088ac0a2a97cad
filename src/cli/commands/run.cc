#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "api/allocation.h"
#include "base/process.h"
#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/slurm_check.h"
#include "cli/submission.h"
#include "cli/targets.h"
#include "manifest/core/attempts.h"
#include "report/workload_state.h"
#include "workloads/torchrun_job.h"

namespace berth::cli {
namespace {

// The pod that failed first in the last attempt. The rest of its gang were stopped, or failed, because of it.
const Value& FirstToFail(const std::vector<Value>& pods) {
  return *std::ranges::min_element(pods, {}, [](const Value& pod) {
    return std::tuple(-pod["metadata"]["annotations"][kAttemptAnnotation].AsInt(),
                      pod["status"]["phase"].text() != "Failed", IsLeaving(pod), pod["status"]["endTime"].text());
  });
}

// A job in the foreground.
class AttachedRun {
 public:
  AttachedRun(client::Address address, Value submitted, std::int64_t ranks, const Fd& signals, int input)
      : address_(std::move(address)),
        submitted_(std::move(submitted)),
        job_(KeyIn(submitted_)),
        ranks_(ranks),
        signals_(signals),
        input_(input),
        follower_(address_, job_, submitted_["uid"].text(),
                  {.streams_apart = true, .name_pods = ranks > 1, .misses_nothing = true}) {
    follower_.CarryInput(input);
  }

  Result<int> Run() {
    Result<int> status = FollowToEnd();
    if (status) return status;
    if (TakeSignal(signals_) == SIGPIPE) {  // As after `berth run ... | head`.
      static_cast<void>(CancelJob(address_, job_, false));
      return 128 + SIGPIPE;
    }
    if (has_ended_) return status;
    return Fail("{}; {} runs on, and `berth logs -f` follows it", status.error().message, job_.Title());
  }

 private:
  Result<int> FollowToEnd() {
    while (true) {
      const auto event = BERTH_TRY(follower_.Next(signals_.get()));
      if (!event) {
        if (interrupted_by_ != 0) return 128 + interrupted_by_;
        interrupted_by_ = TakeSignal(signals_);
        // At a shutdown, the server gives the job time to save, and starts it again after the boot.
        if (interrupted_by_ == SIGTERM && IsMachineShuttingDown()) return 128 + SIGTERM;
        Interrupt();
        continue;
      }
      const report::Cause cause = report::CauseOf(event->object);
      if (cause.reason == "Invalid" && !observed_) {
        has_ended_ = true;
        static_cast<void>(DeleteJob(address_, job_));
        return Fail("{}", cause.message);
      }
      observed_ |= !event->object["status"]["waiting"]["brief"].IsTrue();
      follower_.TellOfEvictions(event->object);
      if (ranks_ > 1) AnnounceGang(*event);
      for (size_t i = 0; ranks_ <= 1 && i < event->pods.size(); ++i) Announce(event->pods[i]);
      has_ended_ = event->object.is_null() || HasFinished(event->object);
      if (BERTH_TRY(follower_.Show(*event))) return Conclude(*event);
    }
  }

  void Interrupt() {
    if (const Status cancelled = CancelJob(address_, job_, interrupted_by_ == SIGINT); cancelled) {
      Tell(fmt::format("ending {}; press Ctrl-C again to return at once", job_.Title()));
    } else {
      Tell(
          fmt::format("{} runs on, since {}; press Ctrl-C again to leave it", job_.Title(), cancelled.error().message));
    }
  }

  void Announce(const Value& pod) {
    const std::string& cards = AnnotationOf(pod, kGpusAnnotation);
    if (cards.empty() || !announced_.insert(UidOf(pod)).second) return;
    Tell(fmt::format("{} has {}GPU{} {} of {}{}", job_.Title(), pod["status"]["simulated"].IsTrue() ? "simulated " : "",
                     cards.find(',') == std::string::npos ? "" : "s", cards, pod["spec"]["nodeName"].text(),
                     submitted_["advisory"].IsTrue() ? " (advisory: the other cards are not hidden from it)" : ""));
  }

  void AnnounceGang(const client::WatchEvent& event) {
    std::map<std::string, std::set<std::string>> nodes;  // Node names by attempt number.
    for (const Value& pod : event.pods) {
      if (HasAllocation(pod)) nodes[AnnotationOf(pod, kAttemptAnnotation)].insert(pod["spec"]["nodeName"].text());
    }
    for (const auto& [attempt, names] : nodes) {
      if (std::ssize(names) < ranks_ || !announced_.insert(attempt).second) continue;
      const bool simulated =
          std::ranges::any_of(event.pods, [](const Value& pod) { return pod["status"]["simulated"].IsTrue(); });
      Tell(fmt::format("{} has {}{}: {}", job_.Title(), Count(ranks_, simulated ? "simulated node" : "node"),
                       attempt == "1" ? "" : " for attempt " + attempt, manifest::ListNodes(names)));
    }
  }

  [[nodiscard]] Result<int> Conclude(const client::WatchEvent& event) const {
    if (interrupted_by_ != 0) return 128 + interrupted_by_;
    if (event.object.is_null()) return Fail("{} was deleted", job_.Title());
    if (HasSucceeded(event.object) && follower_.has_gaps())
      return Fail("{} has succeeded, but part of its output is missing", job_.Title());
    if (HasSucceeded(event.object) && address_.cluster && CountUnread(input_) > 0)
      return Fail("{} has succeeded, but without its standard input, which on a cluster does not reach it",
                  job_.Title());
    if (HasSucceeded(event.object)) return kDone;
    if (report::CauseOf(event.object).reason == kCancelled) {
      Tell(job_.Title() + " was cancelled");
      return 128 + SIGTERM;
    }
    if (event.pods.empty()) return Fail("the pod of {} was deleted", job_.Title());
    const Value& pod = FirstToFail(event.pods);
    const Value& status = pod["status"];
    if (status["reason"].text() != "Error" || ranks_ > 1)
      Tell(fmt::format("{} failed{}: {}", job_.Title(),
                       ranks_ > 1 ? " in rank " + AnnotationOf(pod, kIndexAnnotation) : "",
                       report::CauseOf(pod).message));
    // A command that was stopped counts as failed, even if it exited with 0.
    return status["exitCode"].AsInt() == 0 ? 128 + SIGTERM : static_cast<int>(status["exitCode"].AsInt());
  }

  client::Address address_;
  Value submitted_;
  ObjectKey job_;
  std::int64_t ranks_;
  const Fd& signals_;
  int input_;
  Follower follower_;
  int interrupted_by_ = 0;
  bool observed_ = false;
  bool has_ended_ = false;
  std::set<std::string> announced_;
};

// Whether standard input is a pipe, a socket or a file, and not a terminal or /dev/null.
bool IsInputRedirected() {
  struct stat input{};
  return fstat(STDIN_FILENO, &input) == 0 &&
         (S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode) || S_ISREG(input.st_mode));
}

// Whether the command is an interpreter that would read its program from standard input.
bool ReadsProgramFromInput(const Strings& command) {
  const std::string program = command.front().substr(command.front().rfind('/') + 1);
  return Contains({"sh", "bash", "dash", "zsh", "ksh", "python", "python3"}, program) &&
         (command.size() == 1 || command[1] == "-" || command[1] == "-s");
}

Result<int> RunJob(const Arguments& arguments) {
  if (arguments.Has("output") && !arguments.Has("detach"))
    return WrongCall("-o goes with --detach; without it, the output is the command's");
  BERTH_TRY(CheckForSlurmScript(arguments));
  const SubmitJobRequest request = BERTH_TRY(RequestFromFlags(arguments));
  client::Client client = BERTH_TRY(Connect(arguments));
  const int input = !arguments.Has("detach") && IsInputRedirected() ? STDIN_FILENO : -1;
  const bool needs_input = IsInputRedirected() && ReadsProgramFromInput(arguments.command);
  if (needs_input && arguments.Has("detach"))
    return Fail("with --detach, standard input does not reach the command; put the script in a file, and name that");
  if (client.address().cluster && (needs_input || CountUnread(input) > 0))
    return Fail(
        "on a cluster, standard input does not reach the command; pass the text as an argument, or add </dev/null");
  // Signals are caught before the job exists, so that Ctrl-C cannot orphan it. SIGHUP does leave it running.
  const Fd signals = arguments.Has("detach") ? Fd() : WatchSignals({SIGINT, SIGTERM, SIGPIPE});
  const Value submitted = BERTH_TRY(SubmitJob(client, arguments, request, {signals.get(), input}));
  std::ranges::for_each(submitted["warnings"].AsStrings(), Tell);
  const std::int64_t ranks = workloads::CountRanks(request.job);
  if (ranks > 1 && submitted["canResume"].text() == "false")
    Tell("it has no place for checkpoints, so an interruption starts it anew; see --checkpoint");
  if (!arguments.Has("detach")) return AttachedRun(client.address(), submitted, ranks, signals, input).Run();

  const ObjectKey job = KeyIn(submitted);
  const Value object = client.GetOne(job).value_or(Value());
  if (!PrintStructured(arguments, object)) Print(job.Title() + "\n");
  if (const Value& waiting = object["status"]["waiting"]; !waiting.is_null() && !waiting["brief"].IsTrue())
    Tell(report::Explain(object, SystemClock().Now()));
  return kDone;
}

}  // namespace

Command RunJobCommand() {
  return {
      "run",
      "Queue a command as a Job, show why it waits, and stream its output",
      "[OPTIONS] -- COMMAND...",
      "  berth run --gpus 2 -- python train.py          two cards, the best linked that are free\n"
      "  berth run --gpu-memory 10Gi -- python eval.py  part of one card\n"
      "  berth run --nodes 4 --gpus 8 -- torchrun train.py\n"
      "  berth run --hardware-profile profile-dual-l40s -- nvidia-smi -L\n"
      "  berth run --gpus 8 --queue research --time 12h --name sweep --detach -- ./sweep.sh\n",
      {{"--gpus", "N", "Whole cards on each node (default: none)"},
       {"--nodes", "N", "Run it on so many nodes at once, with what torchrun needs to know"},
       {"--rdma", "KIND", "RDMA devices: what the nodes offer (default with --nodes), the host's, or none",
        "auto host none"},
       {"--span-fabrics", "", "With --nodes: start on several RDMA fabrics, over TCP, if no one has room"},
       {"--gpu-memory", "SIZE", "This much of each card, such as 10Gi"},
       {"--gpu-fraction", "PART", "This part of each card, such as 0.25"},
       {"--gpu-link", "LINK", "Wait for cards joined at least this well", "nvlink numa"},
       {"--isolation", "KIND", "For part of a card: plain sharing (default), MPS, or a MIG instance",
        "none memory hardware"},
       {"--mig", "PROFILE", "A MIG instance, such as 1g.10gb, in place of each GPU"},
       {"--hardware-profile", "[NS/]NAME", "Take resources and placement from a HardwareProfile"},
       {"--cpu", "N", "CPUs to set aside"},
       {"--memory", "SIZE", "Host memory to set aside, such as 64Gi"},
       {"--queue", "NAME", "A LocalQueue (default: the one named default, if there is one)"},
       {"--priority", "CLASS|N",
        "A priority class, or a number; higher starts first, and evicts where the queue or a PriorityClass allows"},
       {"--time", "DURATION", "End it after running this long, such as 90m"},
       {"--grace", "DURATION", "From SIGTERM to SIGKILL when it is interrupted (default: 30s)"},
       {"--preemptible", "", "Let it use cheaper nodes that a cloud may take back"},
       {"--checkpoint", "PLACE", "For each attempt: a URL, a folder, or on a cluster CLAIM[/FOLDER]"},
       {"--checkpoint-every", "DURATION", "How often it saves, or stop if it saves at SIGTERM. It may then be moved"},
       {"--resume", "", "Go on from the checkpoints kept of your last job of this --name"},
       {"--volume", "CLAIM:PATH", "On a cluster: mount this claim; may be repeated"},
       {"--secret", "NAME", "On a cluster: set the variables in this Secret; may be repeated"},
       {"--image", "IMAGE", "Run in this image: on a cluster, or if the server uses podman"},
       {"--name", "NAME", "The Job's name (default: made from the command)"},
       {"-d,--detach", "", "Print the Job's name and return"},
       {"-o,--output", "FORMAT", "With --detach, print the whole Job", "json yaml name"},
       kNamespaceOption,
       kStateOption,
       kKubeconfigOption,
       kContextOption},
      Command::Takes::kCommand,
      RunJob};
}

}  // namespace berth::cli
