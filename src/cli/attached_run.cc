#include "cli/attached_run.h"

#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "api/allocation.h"
#include "base/printable.h"
#include "base/process.h"
#include "cli/follow.h"
#include "cli/pod_streams.h"
#include "cli/submission.h"
#include "client/cluster/kube_backend.h"
#include "manifest/core/attempts.h"
#include "report/workload_state.h"
#include "workloads/dependencies.h"
#include "workloads/sweep.h"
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

const Value& LastToFail(const std::vector<Value>& pods) {
  return *std::ranges::max_element(pods, {}, [](const Value& pod) {
    return std::tuple(pod["metadata"]["annotations"][kAttemptAnnotation].AsInt(),
                      pod["status"]["phase"].text() == "Failed", pod["status"]["endTime"].text());
  });
}

const Value* FindRunningPod(const client::WatchEvent& event) {
  const auto found = std::ranges::find_if(event.pods, [](const Value& pod) { return PhaseOf(pod) == "Running"; });
  return found == event.pods.end() ? nullptr : &*found;
}

class AttachedRun {
 public:
  AttachedRun(client::Address address, Value submitted, const Value& job, const Fd& signals, Foreground foreground)
      : address_(std::move(address)),
        submitted_(std::move(submitted)),
        job_(KeyIn(submitted_)),
        ranks_(workloads::CountRanks(job)),
        is_sweep_(workloads::IsSweep(job)),
        signals_(signals),
        foreground_(std::move(foreground)),
        follower_(address_, job_, submitted_["uid"].text(),
                  {.streams_apart = true,
                   .name_pods = is_sweep_ || job["spec"]["completions"].AsInt() > 1,
                   .misses_nothing = true},
                  is_sweep_) {
    follower_.watch().CarryInput(foreground_.input);
  }

  [[nodiscard]] bool was_interrupted() const { return interrupted_by_ != 0; }

  Result<int> Run() {
    Result<int> status = Follow();
    if (status) return status;
    if (TakeSignal(signals_) == SIGPIPE) {  // As after `berth run ... | head`.
      static_cast<void>(CancelJob(address_, job_, false));
      return 128 + SIGPIPE;
    }
    if (has_ended_) return status;
    return Fail("{}; {} runs on, and `berth logs -f` follows it", status.error().message, job_.Title());
  }

 private:
  Result<int> Follow() {
    while (true) {
      auto event = BERTH_TRY(follower_.Next(signals_.get()));
      if (!event) {
        if (interrupted_by_ != 0) return 128 + interrupted_by_;
        interrupted_by_ = TakeSignal(signals_);
        // At a shutdown, the server gives the job time to save, and starts it again after the boot.
        if (interrupted_by_ == SIGTERM && IsMachineShuttingDown()) return 128 + SIGTERM;
        Interrupt();
        if (interrupted_by_ == SIGHUP) return 128 + SIGHUP;
        continue;
      }
      const report::Cause cause = report::CauseOf(event->object);
      if (cause.reason == "Invalid" && !observed_) {
        has_ended_ = true;
        std::error_code ignored;
        if (DeleteJob(address_, job_) && !foreground_.snapshot.empty())
          std::filesystem::remove_all(foreground_.snapshot, ignored);
        return Fail("{}", cause.message);
      }
      observed_ |= !event->object["status"]["waiting"]["brief"].IsTrue();
      follower_.TellOfEvictions(event->object);
      if (ranks_ > 1) AnnounceGang(*event);
      for (size_t i = 0; ranks_ <= 1 && i < event->pods.size(); ++i) Announce(event->pods[i]);
      if (foreground_.is_interactive) BERTH_TRY(address_.cluster ? RelayFromCluster(*event) : RelayFromServer(*event));
      has_ended_ = event->object.is_null() || HasFinished(event->object);
      if (BERTH_TRY(follower_.Show(*event))) return Conclude(*event);
    }
  }

  // Joins the terminal to the job while its pod runs, and leaves the latest event in `event`.
  Status RelayFromServer(client::WatchEvent& event) {
    std::optional<RawMode> raw;
    if (FindRunningPod(event) != nullptr) raw.emplace();
    std::string warning;
    for (pollfd signal{.fd = signals_.get(), .events = POLLIN};
         FindRunningPod(event) != nullptr && poll(&signal, 1, 0) == 0;) {
      if (auto next = BERTH_TRY(follower_.watch().Next(Duration(0)))) {
        event = std::move(*next);
      } else {
        foreground_.terminal->Relay(follower_.watch().fd(), signals_.get());
      }
      if (const std::string& now = event.object["status"]["warning"].text();
          std::exchange(warning, now) != now && !now.empty())
        BERTH_TRY(WriteAll(STDERR_FILENO, "\r\nberth: " + PrintableLine(now) + "\r\n"));
    }
    foreground_.terminal->Drain();
    return {};
  }

  // A pod's log repeats what its terminal has shown, so it is marked as shown in `event`.
  Status RelayFromCluster(client::WatchEvent& event) {
    // A pod counts as running for some seconds after its command has ended, and cannot be attached to meanwhile.
    constexpr Seconds kPatience(30);
    const Value* pod = FindRunningPod(event);
    Status relayed = pod == nullptr || !attached_.insert(UidOf(*pod)).second ? Status() : Attach(*pod);
    if (!relayed) attached_.erase(UidOf(*pod));
    failing_since_ = relayed ? std::nullopt : std::optional(failing_since_.value_or(Uptime()));
    if (!relayed && (relayed.error().code == ErrorCode::kForbidden || Uptime() > *failing_since_ + kPatience)) {
      has_ended_ = CancelJob(address_, job_, false).has_value();
      return relayed;
    }
    for (Value& each : event.pods) {
      if (shown_.contains(UidOf(each)) || &each == pod) each.At("status").Erase("containerStatuses");
    }
    return {};
  }

  Status Attach(const Value& pod) {
    PodStreams streams = BERTH_TRY(PodStreams::Open(address_.cluster->api().session(), KeyOf(pod),
                                                    {.container = "main", .has_input = true, .is_terminal = true}));
    const auto so_far = LogPrinter::For(address_, {.container = "main"});
    if (shown_.insert(UidOf(pod)).second) {
      BERTH_TRY(so_far->Open(pod));
      BERTH_TRY(so_far->Finish());
      Tell("if no prompt shows, press Enter");
    }
    const auto relayed = streams.Relay(signals_.get());
    if (!streams.has_printed()) BERTH_TRY(so_far->Finish());  // The command may have ended before it was joined.
    BERTH_TRY(relayed);
    return {};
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
    Tell(fmt::format("{} has {}GPU{} {} of {}{}",
                     is_sweep_ ? "index " + AnnotationOf(pod, kSweepIndexAnnotation) : job_.Title(),
                     pod["status"]["simulated"].IsTrue() ? "simulated " : "",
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
    if (HasSucceeded(event.object) && address_.cluster && CountUnread(foreground_.input) > 0)
      return Fail("{} has succeeded, but without its standard input, which on a cluster does not reach it",
                  job_.Title());
    if (HasSucceeded(event.object)) return kDone;
    const report::Cause cause = report::CauseOf(event.object);
    if (cause.reason == workloads::kDependencyFailed) return Fail("{} did not start: {}", job_.Title(), cause.message);
    if (cause.reason == kCancelled) {
      Tell(job_.Title() + " was cancelled");
      return 128 + SIGTERM;
    }
    if (is_sweep_) {
      Tell(fmt::format("{0} failed: {1}; `berth rerun --failed {0}` runs those again", job_.Title(), cause.message));
      return static_cast<int>(std::max<std::int64_t>(event.object["status"]["exitCode"].AsInt(), 1));
    }
    if (event.pods.empty()) return Fail("the pod of {} was deleted", job_.Title());
    const Value& pod = ranks_ > 1 ? FirstToFail(event.pods) : LastToFail(event.pods);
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
  bool is_sweep_;
  const Fd& signals_;
  Foreground foreground_;
  Follower follower_;
  int interrupted_by_ = 0;
  bool observed_ = false;
  bool has_ended_ = false;
  std::set<std::string> announced_;
  std::set<std::string> attached_;  // Uids of the pods on a cluster that need no further attachment.
  std::set<std::string> shown_;     // And of those whose output the terminal has shown.
  std::optional<Duration> failing_since_;
};

}  // namespace

Result<RunOutcome> FollowToEnd(const client::Address& address, const Value& submitted, const Value& job,
                               const Fd& signals, Foreground foreground) {
  AttachedRun run(address, submitted, job, signals, std::move(foreground));
  const int status = BERTH_TRY(run.Run());
  return RunOutcome{status, run.was_interrupted()};
}

}  // namespace berth::cli
