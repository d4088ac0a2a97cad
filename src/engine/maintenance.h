// Keeps workloads off the nodes whose announced maintenance they could run into.
//
// A waiting workload's NodeRules::ends_by is the first start of a window that it would end before, if it started now.
// So like workloads stay in one equivalence class, and only need a new one when time has run out for that window.
#pragma once

#include <map>
#include <set>

#include "model/workload.h"

namespace berth::engine {

class MaintenanceCalendar {
 public:
  // Takes kFarFuture for a node without a window.
  void SetStart(const std::string& node, Time from);

  // Sets `ends_by` in the workload's rules.
  void Fit(Workload& workload, Time now);
  // When a workload that was fitted may need that anew. TakeReview() says whether that time has come, and resets it.
  [[nodiscard]] Time next_review() const { return next_review_; }
  bool TakeReview(Time now);

  // The first start of a window that the workload would end before, or kFarFuture.
  [[nodiscard]] Time EndsBy(const Workload& about, Time now) const;
  // Keeps next_review() no later than when EndsBy() changes.
  void ScheduleReview(const Workload& about, Time ends_by);
  [[nodiscard]] std::set<Time> starts() const { return {starts_.begin(), starts_.end()}; }
  [[nodiscard]] bool empty() const { return starts_.empty(); }

 private:
  std::map<std::string, Time> by_node_;
  std::multiset<Time> starts_;
  Time next_review_ = kFarFuture;
};

}  // namespace berth::engine
