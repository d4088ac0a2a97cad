#include "monitoring/reclaim_simulation.h"

#include <algorithm>

namespace berth::monitoring {

ReclaimSimulation::ReclaimSimulation(MonitorBackend& backend, std::vector<const HeldJob*> idle, Time now)
    : placed_(backend.PlacedPods()), idle_(std::move(idle)) {
  engine_.SetTime(now);
  engine_.SetPolicy(backend.scheduler().engine().policy());
  for (const engine::NodeState* state : backend.scheduler().fleet().nodes()) engine_.SetNode(state->node);
  for (const auto& [pod, allocation] : placed_) Assign(pod);
  for (const HeldJob* job : idle_) Unassign(*job);
}

void ReclaimSimulation::Assign(const std::string& pod) {
  if (placed_.contains(pod))
    engine_.Adopt({.id = pod, .of = {.id = pod, .foreign = true}, .allocation = placed_.at(pod)});
}

void ReclaimSimulation::Assign(const HeldJob& job) {
  for (const auto& [run, session] : job.sessions) Assign(scheduler::PodId(session.pod));
}

void ReclaimSimulation::Unassign(const HeldJob& job) {
  for (const auto& [run, session] : job.sessions) engine_.Release(scheduler::PodId(session.pod));
}

bool ReclaimSimulation::MayHelp(const Workload& pending) { return !engine_.FindVacancy(pending).wait; }

std::vector<const HeldJob*> ReclaimSimulation::MakeRoom(Workload pending,
                                                        const std::function<bool(const HeldJob&)>& may_take) {
  for (const HeldJob* job : idle_) {
    if (!may_take(*job)) Assign(*job);
  }
  std::vector<const HeldJob*> needed;
  if (MayHelp(pending)) {
    for (auto job = idle_.rbegin(); job != idle_.rend(); ++job) {
      if (!may_take(**job)) continue;
      Assign(**job);
      if (MayHelp(pending)) continue;
      Unassign(**job);
      needed.push_back(*job);
    }
    pending.may_preempt = false;
    engine_.Submit(std::move(pending));
    engine_.Decide();
  }
  std::erase_if(idle_, [&](const HeldJob* job) { return std::ranges::count(needed, job) > 0; });
  for (const HeldJob* job : idle_) Unassign(*job);
  return needed;
}

}  // namespace berth::monitoring
