// Warns of idle cards, and takes them back. A job is idle while all its pods run and every one of their cards is known
// to be idle; so must a notebook's server and terminals be. Anything else starts its time anew, as does a restart of
// berth.
#pragma once

#include "manifest/core/usage_annotations.h"
#include "monitoring/backend.h"

namespace berth::monitoring {

class IdleWatch {
 public:
  // It must outlive the watch.
  explicit IdleWatch(MonitorBackend& backend) : backend_(backend) {}

  // Takes any setting, or null once it is gone.
  void Observe(const ObjectKey& key, const Value* object);
  // Requires the readings of this moment.
  void Round(const HeldJobs& jobs, Duration period, Time now);

  [[nodiscard]] bool IsWarned(const std::string& job_id) const { return warnings_.contains(job_id); }
  [[nodiscard]] std::int64_t reclaimed() const { return reclaimed_; }

 private:
  struct IdlePeriod {
    Time since;
    std::string mark;  // Of its pods, and of a notebook's activity.
    std::optional<Time> warned;
    std::string verdict;  // Once it is being reclaimed.
  };

  [[nodiscard]] const manifest::IdlePolicy* PolicyOf(const UsageSession& session) const;
  // Nothing unless it is idle now.
  std::optional<std::string> MarkOf(const HeldJob& job, const manifest::IdlePolicy& policy);
  // Those of the jobs whose cards would let one that waits start.
  std::vector<const HeldJob*> FindWanted(std::vector<const HeldJob*> idle, Time now);
  void Reclaim(const HeldJob& job, bool is_wanted, Time now);

  MonitorBackend& backend_;
  std::map<ObjectKey, manifest::IdlePolicy> policies_;
  std::map<std::string, IdlePeriod> idle_periods_;
  StringMap warnings_;
  std::map<std::string, std::set<std::string>> taken_for_;  // Jobs, by the uid of a pod that waits.
  Time settles_at_;  // Until then, those who wait may be about to start on cards that were taken back.
  std::int64_t reclaimed_ = 0;
};

}  // namespace berth::monitoring
