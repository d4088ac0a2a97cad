// Takes each PipelineStep to its end: makes the Job of each try, and records how it went. A step's status names its Job
// before that is made, so no try is made twice.
#pragma once

#include "pipelines/backend.h"
#include "pipelines/step_attempts.h"
#include "pipelines/work_queue.h"

namespace berth::pipelines {

class StepLoop {
 public:
  // It must outlive the loop.
  explicit StepLoop(PipelineBackend& backend) : backend_(backend) {}

  // Takes a PipelineStep, a Job or a Pod, or null once it is gone.
  void Observe(const ObjectKey& key, const Value* object);
  // Requires that all three kinds have been listed.
  void Reconcile(Time now);
  [[nodiscard]] Time next_wake() const { return work_queue_.next(); }

  // One that has ended is kept without its template.
  [[nodiscard]] const Value* Find(const ObjectKey& key) const;
  // The latest step of another run that has succeeded at the same work, if it still has its artifacts.
  [[nodiscard]] const Value* FindCached(const std::string& cache_key, const std::string& run_uid) const;

 private:
  struct Record {
    Value step;
    bool is_writing = false;  // Until the write is observed, or has failed.
    bool is_making_job = false;
    int faults = 0;
    Time not_before{};
    std::optional<Time> misses_pod_since;
  };

  void Step(const ObjectKey& key, Record& record);
  void MakeJob(const ObjectKey& key, Record& record);
  void Conclude(const ObjectKey& key, Record& record, const AttemptPod* pod, Value status);
  void Write(const ObjectKey& key, Record& record, Value status);
  void PutOff(const ObjectKey& key, Record& record);
  [[nodiscard]] Value AfterFailure(const Value& step, Value status, const std::string& why) const;
  // Null if the step has changed since it had this version.
  Record* Still(const ObjectKey& key, const std::string& version);

  PipelineBackend& backend_;
  StepAttempts tries_;
  std::map<ObjectKey, Record> steps_;
  std::map<std::string, std::set<ObjectKey>> by_cache_key_;
  WorkQueue work_queue_;
  Time now_;
};

// The status of a step whose next try is yet to be made.
Value StatusBeforeTry(const std::string& step_name, std::int64_t number, Time queued);
// Higher for a later result. A cached step has that of the step that ran.
std::int64_t VersionOfResult(const Value& step);
// Makes `owner` the controller of a new object, which takes its namespace, its user, and its queue and priority.
Value ChildOf(const Value& owner, const char* api_version, const char* kind, const std::string& name);

}  // namespace berth::pipelines
