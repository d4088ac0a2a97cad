#include "standalone/pod_outcomes.h"

#include "workloads/failure_policy.h"
#include "workloads/sweep.h"

namespace berth::standalone {
namespace {

using workloads::FailureAction;
using workloads::IndexSet;

// The failures of each index that may run again, and the end of its pause.
constexpr const char* kIndexFailures = "indexFailures";

void AddIndexes(const IndexSet& more, Value& listed) {
  IndexSet all = IndexSet::Read(listed.text());
  all.Add(more);
  listed = all.Format();
}

void NoteSuccesses(const OwnedPods::UncountedPods& pods, Value& status) {
  if (pods.succeeded == 0) return;
  status.Erase("backoff");
  status.At("succeeded") = status["succeeded"].AsInt() + pods.succeeded;
  if (pods.completed_indexes.size() > 0) AddIndexes(pods.completed_indexes, status.At("completedIndexes"));
  for (int i = 0; i < pods.completed_indexes.size() && status[kIndexFailures].is_map(); ++i)
    status.At(kIndexFailures).Erase(std::to_string(pods.completed_indexes.At(i).value_or(0)));
}

void NoteIndexFailure(int index, FailureAction action, std::int64_t limit, Value& status, Time now) {
  const std::string key = std::to_string(index);
  const std::int64_t counted =
      status[kIndexFailures][key]["counted"].AsInt() + (action == FailureAction::kIgnore ? 0 : 1);
  const std::int64_t all = status[kIndexFailures][key]["all"].AsInt() + 1;
  if (action != FailureAction::kFailIndex && counted <= limit) {
    status.At(kIndexFailures).At(key) = Value::Map(
        {{"counted", counted}, {"all", all}, {"until", FormatTime(std::chrono::round<Seconds>(now + Backoff(all)))}});
    return;
  }
  if (status[kIndexFailures].is_map()) status.At(kIndexFailures).Erase(key);
  IndexSet failed;
  failed.Add(index);
  AddIndexes(failed, status.At("failedIndexes"));
}

// The pause grows with each failure since the last success, or since 15 minutes without one.
void NoteBackoff(const std::string& cause, bool is_skipped, Value& status, Time now) {
  constexpr std::chrono::minutes kBackoffResetAfter(15);
  const bool recent = now - ParseTime(status["backoff"]["until"].text()).value_or(now) < kBackoffResetAfter;
  const std::int64_t in_a_row = (recent ? status["backoff"]["failures"].AsInt() : 0) + 1;
  const Time until = is_skipped ? now : std::chrono::round<Seconds>(now + Backoff(in_a_row));
  status.At("backoff") = Value::Map({{"failures", in_a_row}, {"until", FormatTime(until)}, {"cause", cause}});
}

}  // namespace

Retries NoteOutcomes(const OwnedPods::UncountedPods& pods, const workloads::OwnerSpec& spec, bool gang_holds_gpus,
                     Value& owner, Time now) {
  Retries retries;
  Value& status = owner.At("status");
  NoteSuccesses(pods, status);
  if (pods.peak_memory > status["peakMemoryBytes"].AsInt()) status.At("peakMemoryBytes") = pods.peak_memory;
  if (!pods.queue.empty()) status.At("clusterQueue") = pods.queue;
  for (const auto& [pod, cause] : pods.failures) {
    const FailureAction action = workloads::JudgeFailure(owner["spec"]["podFailurePolicy"], pod);
    const bool was_failing = FindCondition(owner, kFailing) != nullptr;
    if (action != FailureAction::kIgnore) status.At("failed") = status["failed"].AsInt() + 1;
    if (!was_failing || status["lastExitCode"].is_null()) status.At("lastExitCode") = pod["status"]["exitCode"];
    if (action == FailureAction::kFailJob && !was_failing)
      SetCondition(owner, kFailing, true, "PodFailurePolicy", cause + ", and its podFailurePolicy says FailJob");
    if (const auto index = workloads::IndexOf(pod); index && spec.backoff_limit_per_index && !was_failing)
      NoteIndexFailure(*index, action, *spec.backoff_limit_per_index, status, now);
    retries.has_timed_out |= pod["status"]["reason"].text() == "DeadlineExceeded";
  }
  // While the rest of a gang holds GPUs, the new pod competes for the failed one's place at once.
  if (!pods.failures.empty())
    NoteBackoff(pods.failures.back().cause, gang_holds_gpus || spec.backoff_limit_per_index, status, now);
  retries.next_pod = ParseTime(status["backoff"]["until"].text()).value_or(now);
  const Value& paused = status[kIndexFailures];
  for (size_t i = 0; i < paused.keys().size(); ++i) {
    const Time until = ParseTime(paused.items()[i]["until"].text()).value_or(now);
    if (until <= now) continue;
    retries.paused_indexes.Add(static_cast<int>(ParseInt(paused.keys()[i].name).value_or(0)));
    retries.next_index = std::min(retries.next_index, until);
  }
  return retries;
}

bool FailForIndexes(const workloads::OwnerSpec& spec, bool is_over, Value& job) {
  const int failed = IndexSet::Read(job["status"]["failedIndexes"].text()).size();
  const bool are_too_many = failed > spec.max_failed_indexes.value_or(failed);
  if (!are_too_many && (!is_over || failed == 0)) return false;
  SetCondition(job, kFailing, true, are_too_many ? "MaxFailedIndexesExceeded" : "FailedIndexes",
               workloads::DescribeFailedIndexes(job));
  return true;
}

}  // namespace berth::standalone
