// Makes all of berth's writes to Jobs, and to kinds that can be suspended like them. Each is keyed by IdOfOwner().
//
// Evicting a Job's pod would spend its backoffLimit, so a Job is suspended instead, marked as berth's doing, and
// resumed once its pods have gone. A Job that was written for Kueue, suspended, is resumed as soon as a queue takes it,
// and its pods do the waiting. Kubernetes would count that wait against its deadline, so the deadline is set aside
// until a pod is bound.
//
// A Job of `berth run` has no retries of its own, yet must outlive the loss of a node, whose first sign is often that
// a pod on another node fails. So its backoffLimit is endless, and berth judges each failure: it stops the other pods,
// and if all of them end on sound nodes and cards, lowers the limit to 0. Otherwise the failure is excused.
//
// Kubernetes deletes the running pods of a Job that fails, and their logs with them. So a cancelled Job's pods are
// first ended through their own deadlines, and only then is the Job ended through its own.
#pragma once

#include <functional>

#include "controller/events.h"
#include "controller/pod_cache.h"
#include "workloads/lifecycle.h"

namespace berth::controller {

inline const char* EventReasonOf(const manifest::Disruption& cause) {
  return cause.is_interruption() ? cause.reason.c_str() : kPreempted;
}

class JobLoop {
 public:
  // Whether berth runs the suspended Jobs of this namespace.
  using Serves = std::function<bool(const std::string&)>;

  // All must outlive it.
  JobLoop(kube::Api& api, const manifest::Catalog& catalog, const PodCache& pod_cache, Events& events, Serves serves)
      : api_(api), catalog_(catalog), pod_cache_(pod_cache), events_(events), serves_(std::move(serves)) {}

  // Takes the Job, or null once it is gone.
  void Observe(const ObjectKey& key, const Value* object);
  void NotePodOf(const std::string& uid);
  void NoteSettings();
  // Marks the start or end of the diagnosis of a pod's failure. Meanwhile none of the Job's failures is judged. Calls
  // nest.
  void NotePendingDiagnosis(const std::string& uid, bool begins);
  // Records a failed pod that its Job has not counted. While others are ready, it counts only once replaced.
  void NoteFailure(const std::string& uid, int attempt, const std::string& node);
  void Step();

  // Returns false unless berth may suspend this Job. With `with_backoff`, it is resumed after a growing delay. `node`
  // is a node that the Job ran on, for the attempt's record, in case the pod there has gone.
  bool Suspend(const std::string& owner_id, const std::string& ns, const manifest::Disruption& cause, bool with_backoff,
               const std::string& node = "");
  [[nodiscard]] bool IsJudged(const std::string& uid) const {
    return jobs_.contains(uid) && jobs_.at(uid).ignored_failures.has_value();
  }
  [[nodiscard]] bool IsSuspended(const std::string& uid) const;
  // Requires a Job that is suspended.
  [[nodiscard]] bool HasStopped(const std::string& uid) const { return jobs_.at(SuspenderOf(uid)).stopped; }

 private:
  struct Record {
    ObjectKey key;
    std::string uid;
    std::string path;
    std::string version;
    bool suspended = false;
    bool suspending = false;
    bool stopped = false;    // Kubernetes has acted on the suspension.
    bool preempted = false;  // berth suspended it.
    bool failing = false;    // berth suspended it to judge a pod's failure.
    bool externally_managed = false;
    bool held = false;
    bool cancelled = false;
    bool was_reclaimed = false;
    std::string queue;  // Set if its pods would lack its queue label, since it is from before the opt-in.
    bool ours = false;  // Its pods' schedulerName is berth.
    std::shared_ptr<const manifest::PodSpec> pod;  // Pod template; set only while the Job is suspended.
    std::int64_t parallelism = 1;
    std::optional<std::int64_t> deadline;
    std::optional<std::int64_t> limit;             // Run time limit in seconds, excluding time in the queue.
    std::optional<std::int64_t> written_deadline;  // See kWrittenDeadlineAnnotation.
    std::set<std::string> told_to_end;             // The uids of the pods that a cancellation has reached.
    std::optional<Time> started;
    std::int64_t evictions = 0;
    std::string attempts;
    std::optional<std::int64_t> ignored_failures;  // Set only if berth judges the Job's failures.
    std::int64_t unjudged_failures = 0;
    bool has_uncounted_failure = false;
    std::set<std::string> failed_on;  // Nodes on which a pod failed in this attempt.
    std::string written_at;           // The resourceVersion that the patch in flight is based on.
    Duration not_before{};
    int failures = 0;
  };

  // The id under which the owner is suspended: its parent's, for the child of a TrainJob or a RayJob.
  [[nodiscard]] const std::string& SuspenderOf(const std::string& uid) const;
  // The unfinished pods of a Job, or of a parent's children.
  [[nodiscard]] std::set<std::string> PodsUnder(const std::string& uid) const;
  void ForgetChild(const std::string& uid);
  void Reconcile(const std::string& uid, Record& job);
  void Cancel(const std::string& uid, Record& job);
  void FollowNewDeadline(const std::string& uid, Record& job);
  void Judge(const std::string& uid, Record& job);
  [[nodiscard]] std::string RecordOfAttempts(const std::string& uid, const std::string& why,
                                             const std::string& node) const;
  void Write(const std::string& uid, Record& job, Value patch);
  void MarkPods(const std::string& uid, const std::string& why, const std::function<void()>& then);
  void SendSuspension(const std::string& uid, const Value& patch, const manifest::Disruption& cause, int attempt);

  kube::Api& api_;
  const manifest::Catalog& catalog_;
  const PodCache& pod_cache_;
  Events& events_;
  Serves serves_;
  std::map<ObjectKey, std::string> uids_;
  std::map<std::string, Record> jobs_;  // Unfinished Jobs.
  // Both last until the child and its pods have gone.
  std::map<std::string, std::string> parents_;
  std::map<std::string, std::set<std::string>> children_;
  std::set<std::string> due_;
  std::multiset<std::string> pending_diagnoses_;
};

}  // namespace berth::controller
