#include "monitoring/job_recorder.h"

#include "api/allocation.h"
#include "workloads/notices.h"
#include "workloads/sweep.h"

namespace berth::monitoring {

history::JobNote JobRecorder::NoteOf(const Value& job) const {
  constexpr size_t kLongestCommand = 4096;
  const Value& pod = job["spec"]["template"];
  const Value& status = job["status"];
  Findings ignored;
  const manifest::PodSpec spec = manifest::ReadPod(Field(pod, ignored));
  const auto main = manifest::FindContainer(spec.containers, "");
  const manifest::Container container = main ? spec.containers[*main] : manifest::Container{};
  Value fields = Value::Map({{"user", backend_.UserOf(backend_.scheduler().is_one_server() ? job : pod)},
                             {"command", ShellLine(manifest::CommandOf(container)).substr(0, kLongestCommand)},
                             {"folder", container.working_dir},
                             {"image", container.image},
                             {"submitTime", job["metadata"]["creationTimestamp"]}});
  if (backend_.scheduler().is_one_server()) {
    for (const char* key : {"startTime", "exitCode", "nodes"}) fields.At(key) = status[key];
    fields.At("queue") = status["clusterQueue"];
    if (const auto& attempts = status["attempts"].items(); !attempts.empty())
      fields.At("startTime") = attempts.front()["startTime"];
  }
  if (workloads::IsSweep(job)) fields.At("failedIndexes") = workloads::FailedIndexesOf(job).Format();
  return {UidOf(job), KeyOf(job), std::nullopt, status["peakMemoryBytes"].AsInt(), std::move(fields)};
}

void JobRecorder::ObserveJob(const ObjectKey& key, const Value* job, Time now) {
  const auto record = [&](history::JobNote note, const workloads::JobEnding& ending, Time ended) {
    note.ended = ended;
    for (const auto& [name, text] : StringMap{{"state", ending.state},
                                              {"reason", ending.reason},
                                              {"message", ending.message},
                                              {"endTime", FormatTime(ended)}})
      note.fields.At(name) = text;
    if (ending.state == "Complete") note.fields.At("exitCode") = 0;
    store_.Note(std::move(note));
  };
  if (job == nullptr) {
    if (auto started = started_.extract(key)) record(std::move(started.mapped()), {"Deleted"}, now);
    return;
  }
  const Value& status = (*job)["status"];
  if (!HasFinished(*job) && (started_.contains(key) || status["ready"].AsInt() == 0)) return;
  const Value& pod = (*job)["spec"]["template"];
  Findings ignored;
  if (!backend_.scheduler().is_one_server() && pod["spec"]["schedulerName"].text() != kBerth &&
      !manifest::IsForBerth(manifest::ReadPod(Field(pod, ignored))))
    return;
  if (!HasFinished(*job)) {
    started_[key] = NoteOf(*job);
    return;
  }
  started_.erase(key);
  const Value& on_kubernetes = ConditionOf(*job, HasSucceeded(*job) ? "Complete" : "Failed")["lastTransitionTime"];
  const Time ended = ParseTime((status["endTime"].is_null() ? on_kubernetes : status["endTime"]).text()).value_or(now);
  if (!IsRecorded(ended))
    record(NoteOf(*job), workloads::EndingOf(*job), ParseTime(status["lastPodEndTime"].text()).value_or(ended));
}

void JobRecorder::ObserveHostMemory(const std::string& node, const Value& pods) {
  const auto there = running_.find(node);
  if (there == running_.end()) return;
  for (auto& [key, pod] : there->second) {
    if (pods[pod.uid].AsInt() <= pod.note.peak_host_memory) continue;
    pod.note.peak_host_memory = pods[pod.uid].AsInt();
    store_.Note(pod.note);
  }
}

void JobRecorder::ObservePod(const ObjectKey& key, const Value* pod, Time now) {
  if (const auto node = nodes_.extract(key)) {
    running_[node.mapped()].erase(key);
    if (running_[node.mapped()].empty()) running_.erase(node.mapped());
  }
  if (pod == nullptr) return;
  const auto job = OwnerOf(*pod);
  const auto allocation = job && job->kind == "Job" ? ReadAllocation(*pod) : std::nullopt;
  if (allocation && !HasFinished(*pod))
    running_[nodes_[key] = allocation->node][key] = {UidOf(*pod), {.uid = OwnerUidOf(*pod), .job = *job}};
  if (!allocation || !HasFinished(*pod) || IsRecorded(EndOf(*pod, now))) return;
  Value fields = Value::Map(
      {{"queue", allocation->queue}, {"nodes", allocation->node}, {"startTime", (*pod)["status"]["startTime"]}});
  for (const Value& container : (*pod)["status"]["containerStatuses"].items()) {
    if (const Value& code = container["state"]["terminated"]["exitCode"]; code.AsInt() != 0)
      fields.At("exitCode") = code;
  }
  store_.Note({.uid = OwnerUidOf(*pod), .job = *job, .fields = std::move(fields)});
}

}  // namespace berth::monitoring
