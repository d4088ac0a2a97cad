// Warns about jobs with idle GPUs, and reclaims the GPUs. A job is idle while all its pods run and all their cards are
// known to be idle; a notebook's server and terminals must be idle too. Anything else resets the idle timer, as does a
// restart of berth.
#pragma once

#include "manifest/core/usage_annotations.h"
#include "monitoring/backend.h"

namespace berth::monitoring {

class IdleWatch {
 public:
  // `backend` must outlive this object.
  explicit IdleWatch(MonitorBackend& backend) : backend_(backend) {}

  // Reads the idle policy of a HardwareProfile, LocalQueue or ClusterQueue. `object` is null once it is deleted.
  void Observe(const ObjectKey& key, const Value* object);
  // Checks every job for idleness. Requires up-to-date readings.
  void Round(const HeldJobs& jobs, Duration period, Time now);

  [[nodiscard]] bool IsWarned(const std::string& job_id) const { return warnings_.contains(job_id); }
  [[nodiscard]] std::int64_t reclaimed() const { return reclaimed_; }

 private:
  struct IdlePeriod {
    Time since;
    std::string mark;  // Fingerprint of the job's pods and notebook activity; a change resets the timer.
    std::optional<Time> warned;
    std::string verdict;  // The reason for reclaiming the job; empty until then.
  };

  [[nodiscard]] const manifest::IdlePolicy* PolicyOf(const UsageSession& session) const;
  // The job's IdlePeriod::mark; nothing unless the job is idle now.
  std::optional<std::string> MarkOf(const HeldJob& job, const manifest::IdlePolicy& policy);
  // The idle jobs whose cards would let a pending job start.
  std::vector<const HeldJob*> FindWanted(std::vector<const HeldJob*> idle, Time now);
  void Reclaim(const HeldJob& job, bool is_wanted, Time now);

  MonitorBackend& backend_;
  std::map<ObjectKey, manifest::IdlePolicy> policies_;
  std::map<std::string, IdlePeriod> idle_periods_;
  StringMap warnings_;
  std::map<std::string, std::set<std::string>> taken_for_;  // Ids of the jobs reclaimed for a pending pod, by its uid.
  Time settles_at_;  // Until then, pending jobs may be about to start on cards that were just reclaimed.
  std::int64_t reclaimed_ = 0;
};

}  // namespace berth::monitoring
