// Writes the history of Jobs, which outlives them.
#pragma once

#include "history/usage_store.h"
#include "monitoring/backend.h"

namespace berth::monitoring {

class JobRecorder {
 public:
  // Both must outlive it.
  JobRecorder(MonitorBackend& backend, history::UsageStore& store) : backend_(backend), store_(store) {}

  // Takes the Job, or null once it is gone.
  void ObserveJob(const ObjectKey& key, const Value* job, Time now);
  // On Kubernetes, only a Job's pods tell of its queue and its exit status.
  void ObservePod(const ObjectKey& key, const Value* pod, Time now);
  // Takes the bytes that the pods of a node use, by uid.
  void ObserveHostMemory(const std::string& node, const Value& pods);

 private:
  struct RunningPod {
    std::string uid;
    history::JobNote note;
  };

  [[nodiscard]] history::JobNote NoteOf(const Value& job) const;
  // Whether an earlier process has recorded what ended then.
  [[nodiscard]] bool IsRecorded(Time ended) const { return ended < store_.last_kept() - std::chrono::minutes(10); }

  MonitorBackend& backend_;
  history::UsageStore& store_;
  std::map<ObjectKey, history::JobNote> started_;                   // Unfinished Jobs, in case they are deleted.
  std::map<ObjectKey, std::string> nodes_;                          // Of the running pods.
  std::map<std::string, std::map<ObjectKey, RunningPod>> running_;  // By node.
};

}  // namespace berth::monitoring
