#include "pipelines/step_attempts.h"

#include <algorithm>

#include "api/pipeline_kinds.h"
#include "pipelines/output_files.h"

namespace berth::pipelines {
namespace {

const Value& StateOfContainer(const Value& statuses, std::string_view name) {
  static const Value kNone;
  const auto found =
      std::ranges::find_if(statuses.items(), [&](const Value& each) { return each["name"].text() == name; });
  return found == statuses.items().end() ? kNone : (*found)["state"];
}

AttemptPod Summarize(const Value& pod) {
  using enum AttemptPod::Stage;
  const Value& status = pod["status"];
  const Value& state = StateOfContainer(status["containerStatuses"], kStepContainer);
  const Value& ended = state["terminated"];
  const auto either = [](const std::string& first, const Value& second) {
    return first.empty() ? second.text() : first;
  };
  AttemptPod summary{
      .name = KeyOf(pod).name,
      .stage = HasSucceeded(pod)                     ? kSucceeded
               : IsLeaving(pod)                      ? kLeaving
               : HasFinished(pod)                    ? kFailed
               : status["phase"].text() == "Running" ? kRunning
                                                     : kWaiting,
      .created = pod["metadata"]["creationTimestamp"].text(),
      .node = pod["spec"]["nodeName"].text(),
      .cards = AnnotationOf(pod, kGpusAnnotation),
      .start = either(state["running"]["startedAt"].text() + ended["startedAt"].text(), status["startTime"]),
      .end = either(status["endTime"].text(), ended["finishedAt"]),
      .failure = status["message"].text(),
      .note = StateOfContainer(status["initContainerStatuses"], kHelperContainer)["terminated"]["message"].text()};
  if (summary.failure.empty() && ended["exitCode"].AsInt() != 0) {
    constexpr size_t kLongest = 500;
    const std::string why = either(ended["message"].text().substr(0, kLongest), ended["reason"]);
    summary.failure = fmt::format("it exited with status {}{}", ended["exitCode"].text(),
                                  why.empty() || why == "Error" ? "" : " (" + why + ")");
  }
  return summary;
}

}  // namespace

std::optional<ObjectKey> StepAttempts::Observe(const ObjectKey& key, const Value* object) {
  if (key.kind == "Pod") return ObservePod(key, object);
  const auto old = jobs_.extract(key);
  ObjectKey step = object != nullptr ? OwnerOf(*object).value_or(ObjectKey{}) : ObjectKey{};
  if (step.kind != kStepKind) return old ? std::optional(old.mapped().step) : std::nullopt;
  jobs_[key] = {UidOf(*object),       OwnerUidOf(*object),   step,
                HasFinished(*object), HasSucceeded(*object), ConditionOf(*object, "Failed")["message"].text()};
  return step;
}

std::optional<ObjectKey> StepAttempts::ObservePod(const ObjectKey& key, const Value* pod) {
  const auto old = owners_.extract(key);
  if (old) {
    const auto siblings = pods_.find(old.mapped().first);
    siblings->second.erase(key.name);
    if (siblings->second.empty()) pods_.erase(siblings);
  }
  if (pod == nullptr || LabelOf(*pod, kStepLabel).empty())
    return old ? std::optional(old.mapped().second) : std::nullopt;
  pods_[OwnerUidOf(*pod)][key.name] = Summarize(*pod);
  return (owners_[key] = {OwnerUidOf(*pod), {kStepKind, key.ns, LabelOf(*pod, kStepLabel)}}).second;
}

const Try* StepAttempts::Find(const ObjectKey& job) const { return jobs_.contains(job) ? &jobs_.at(job) : nullptr; }

const AttemptPod* StepAttempts::PodOf(const Try& job) const {
  const auto pods = pods_.find(job.uid);
  if (pods == pods_.end()) return nullptr;
  return &std::ranges::max_element(pods->second, {}, [](const auto& entry) {
            return std::tie(entry.second.stage, entry.second.created);
          })->second;
}

}  // namespace berth::pipelines
