#include <unistd.h>

#include <csignal>

#include "api/allocation.h"
#include "cli/commands.h"
#include "cli/follow.h"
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
  AttachedRun(client::Address address, Value submitted, std::int64_t ranks, const Fd& signals)
      : address_(std::move(address)),
        submitted_(std::move(submitted)),
        job_(KeyIn(submitted_)),
        ranks_(ranks),
        signals_(signals),
        follower_(address_, job_, submitted_["uid"].text(), {.streams_apart = true, .name_pods = ranks > 1}) {}

  Result<int> Run() {
    Result<int> status = FollowToEnd();
    if (status) return status;
    // Deletes the job, since nobody is following it any more, as after `berth run ... | head`.
    static_cast<void>(DeleteJob(address_, job_));
    return TakeSignal(signals_) == SIGPIPE ? 128 + SIGPIPE : status;
  }

 private:
  Result<int> FollowToEnd() {
    while (true) {
      const auto event = BERTH_TRY(follower_.Next(signals_.get()));
      if (!event) {
        if (interrupted_by_ != 0) return 128 + interrupted_by_;
        Interrupt();
        continue;
      }
      const report::Cause cause = report::CauseOf(event->object);
      if (cause.reason == "Invalid" && !observed_) return Fail("{}", cause.message);
      observed_ |= !event->object["status"]["waiting"]["brief"].IsTrue();
      follower_.TellOfEvictions(event->object);
      if (ranks_ > 1) AnnounceGang(*event);
      for (size_t i = 0; ranks_ <= 1 && i < event->pods.size(); ++i) Announce(event->pods[i]);
      if (BERTH_TRY(follower_.Show(*event))) return Conclude(*event);
    }
  }

  void Interrupt() {
    interrupted_by_ = TakeSignal(signals_);
    if (const Status deleted = DeleteJob(address_, job_, interrupted_by_ == SIGINT); deleted) {
      Tell(fmt::format("ending {}; press Ctrl-C again to return at once", job_.Title()));
    } else {
      Tell(fmt::format("{} runs on, since {}; press Ctrl-C again to leave it", job_.Title(), deleted.error().message));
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
    if (FindCondition(event.object, "Complete") != nullptr) return kDone;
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
  Follower follower_;
  int interrupted_by_ = 0;
  bool observed_ = false;
  std::set<std::string> announced_;
};

Result<int> RunJob(const Arguments& arguments) {
  if (arguments.Has("output") && !arguments.Has("detach"))
    return WrongCall("-o goes with --detach; without it, the output is the command's");
  const SubmitJobRequest request = BERTH_TRY(RequestFromFlags(arguments));
  client::Client client = BERTH_TRY(Connect(arguments));
  // Signals are caught before the job exists, so that Ctrl-C cannot orphan it. SIGHUP does leave it running.
  const Fd signals = arguments.Has("detach") ? Fd() : WatchSignals({SIGINT, SIGTERM, SIGPIPE});
  const Value submitted = BERTH_TRY(SubmitJob(client, arguments, request));
  std::ranges::for_each(submitted["warnings"].AsStrings(), Tell);
  const std::int64_t ranks = workloads::CountRanks(request.job);
  if (ranks > 1 && submitted["canResume"].text() == "false")
    Tell("it has no place for checkpoints, so an interruption starts it anew; see --checkpoint");
  if (!arguments.Has("detach")) return AttachedRun(client.address(), submitted, ranks, signals).Run();

  const ObjectKey job = KeyIn(submitted);
  const Value object = client.GetOne(job).value_or(Value());
  if (!PrintStructured(arguments, object)) Print(job.Title() + "\n");
  if (const Value& waiting = object["status"]["waiting"]; !waiting.is_null() && !waiting["brief"].IsTrue())
    Tell(report::Explain(object, SystemClock().Now()));
  return kDone;
}

}  // namespace

Command RunJobCommand() {
  return {"run",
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
