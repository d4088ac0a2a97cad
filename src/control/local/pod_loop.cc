#include "control/local/pod_loop.h"

#include "control/local/pod_edits.h"
#include "manifest/allocation.h"

namespace berth {
namespace {

bool ShouldStop(const Value& pod) { return IsBeingDeleted(pod) || FindCondition(pod, kDisrupted) != nullptr; }

std::string DescribeExit(int code) {
  const char* signal = code > 128 ? sigabbrev_np(code - 128) : nullptr;
  return fmt::format("it exited with status {}{}", code, signal != nullptr ? fmt::format(" (SIG{})", signal) : "");
}

StopManner MannerOf(const Value& pod) {
  if (pod["metadata"]["deletionGracePeriodSeconds"].text() == "0") return StopManner::kKill;
  const Value* cause = FindCondition(pod, kDisrupted);
  return cause != nullptr && (*cause)["reason"].text() == kInterrupted ? StopManner::kInterrupt
                                                                       : StopManner::kTerminate;
}

void WriteEnd(Value& pod, const Journal& journal, Journal::End end) {
  if (const Value* cause = FindCondition(pod, kDisrupted); cause != nullptr && end.reason != "Completed") {
    end.reason = (*cause)["reason"].text();
    end.message = (*cause)["message"].text();
  }
  if (end.reason == "DeadlineExceeded" && end.message.empty()) end.message = "it reached its time limit";
  if (end.reason != "Completed" && end.message.empty()) end.message = DescribeExit(end.exit_code);
  SetCondition(pod, "Ready", false);
  WriteContainerStatuses(pod, journal);
  Value& status = pod.At("status");
  status.At("phase") = end.reason == "Completed" ? "Succeeded" : "Failed";
  status.At("reason") = end.reason;
  if (!end.message.empty()) status.At("message") = end.message;
  status.At("exitCode") = end.exit_code;
  status.At("endTime") = FormatTime(end.time);
}

}  // namespace

void WriteContainerStatuses(Value& pod, const Journal& journal) {
  size_t index = 0;
  for (const auto& [list, statuses] :
       {std::pair("initContainers", "initContainerStatuses"), std::pair("containers", "containerStatuses")}) {
    Value entries;
    for (const Value& container : pod["spec"][list].items()) {
      const auto found = journal.containers.find(index++);
      const Journal::ContainerState state =
          found == journal.containers.end() ? Journal::ContainerState{} : found->second;
      Value entry = Value::Map({{"name", container["name"]}, {"restartCount", state.restarts}});
      if (state.exit_code) entry.At("state").At("terminated").At("exitCode") = *state.exit_code;
      entries.Append(std::move(entry));
    }
    if (!entries.is_null()) pod.At("status").At(statuses) = std::move(entries);
  }
}

void PodLoop::Observe(const Change& change) {
  if (change.key.kind != "Pod") return;
  if (!change.object) {
    if (const auto known = uids_.extract(change.key)) {
      running_.erase(known.mapped());
      to_discard_.push_back(known.mapped());
    }
    return;
  }
  const Value& pod = *change.object;
  if (!HasAllocation(pod)) return;
  const std::string& uid = uids_[change.key] = UidOf(pod);
  if (HasFinished(pod)) {
    running_.erase(uid);
  } else if ((running_.emplace(uid, change.key).second || ShouldStop(pod)) && queued_.insert(uid).second) {
    to_tend_.push_back(uid);
  }
}

void PodLoop::Resume() {
  for (const auto& [uid, key] : running_) runner_.Ensure(uid, nullptr);
}

void PodLoop::Bind(const ObjectKey& key, const Allocation& allocation, bool simulated, Time now) {
  auto pod = store_.Get(key);
  if (!pod) return;
  WriteAllocation(*pod, allocation);
  pod->At("status") = Value::Map({{"phase", "Running"}, {"startTime", FormatTime(now)}, {"bootID", runner_.boot_id()}});
  if (simulated) pod->At("status").At("simulated") = true;
  SetCondition(*pod, "PodScheduled", true);
  SetCondition(*pod, "Ready", true);
  store_.Put(std::move(*pod));
}

void PodLoop::RecordEnds() {
  for (const auto& [uid, journal] : runner_.TakeEnded()) {
    const ObjectKey* key = FindRunning(uid);
    auto pod = key != nullptr ? store_.Get(*key) : std::nullopt;
    if (!pod || !journal.end) continue;
    if (IsBeingDeleted(*pod)) {
      store_.Remove(*key);
    } else {
      WriteEnd(*pod, journal, *journal.end);
      store_.Put(std::move(*pod));
    }
  }
}

bool PodLoop::Act() {
  constexpr int kMostAtOnce = 32;  // Starting a process blocks, and clients are waiting.
  for (const std::string& uid : std::exchange(to_discard_, {})) runner_.Discard(uid);
  const bool any = !to_tend_.empty();
  for (int i = 0; i < kMostAtOnce && !to_tend_.empty(); ++i, to_tend_.pop_front()) {
    queued_.erase(to_tend_.front());
    Tend(to_tend_.front());
  }
  return any;
}

void PodLoop::Tend(const std::string& uid) {
  const ObjectKey* key = FindRunning(uid);
  const Value pod = key != nullptr ? store_.Get(*key).value_or(Value()) : Value();
  if (pod.is_null()) return;
  runner_.Ensure(uid, [&]() -> Result<Launch> {
    if (ShouldStop(pod)) return Fail("it was stopped before it started");
    // A power cut can lose the journal, so an empty one does not prove that the pod has not run.
    if (pod["status"]["bootID"].text() != runner_.boot_id()) return Fail("the machine restarted");
    return plan_(pod);
  });
  if (ShouldStop(pod)) runner_.Stop(uid, MannerOf(pod));
}

const ObjectKey* PodLoop::FindRunning(const std::string& uid) const {
  const auto found = running_.find(uid);
  return found == running_.end() ? nullptr : &found->second;
}

std::set<std::string> PodLoop::uids() const {
  std::set<std::string> all;
  for (const auto& [key, uid] : uids_) all.insert(uid);
  return all;
}

}  // namespace berth
