#include "engine/maintenance.h"

#include <utility>

namespace berth::engine {

void MaintenanceCalendar::SetStart(const std::string& node, Time from) {
  const auto before = by_node_.extract(node);
  if (before) starts_.erase(starts_.find(before.mapped()));
  if (from != kFarFuture) starts_.insert(by_node_[node] = from);
  if (from != (before ? before.mapped() : kFarFuture)) next_review_ = {};
}

Time MaintenanceCalendar::EndsBy(const Workload& about, Time now) const {
  const auto start = about.limit > Duration(0) ? starts_.lower_bound(now + about.limit + about.grace) : starts_.end();
  return start == starts_.end() ? kFarFuture : *start;
}

void MaintenanceCalendar::ScheduleReview(const Workload& about, Time ends_by) {
  if (ends_by != kFarFuture) next_review_ = std::min(next_review_, ends_by - about.limit - about.grace + Duration(1));
}

void MaintenanceCalendar::Fit(Workload& workload, Time now) {
  const Time ends_by = EndsBy(workload, now);
  for (PodSet& set : workload.pod_sets) set.demand.rules.ends_by = ends_by;
  ScheduleReview(workload, ends_by);
}

bool MaintenanceCalendar::TakeReview(Time now) {
  if (now < next_review_) return false;
  next_review_ = kFarFuture;
  return true;
}

}  // namespace berth::engine
