#include "simulation/fill.h"

#include "engine/engine.h"

namespace berth {

FillResult Fill(const std::vector<Node>& nodes, const std::vector<TraceJob>& jobs) {
  FillResult result;
  Engine engine;
  for (const Node& node : nodes) {
    engine.SetNode(node);
    result.capacity_milli += AmountOf(node.allocatable, kGpu);
  }
  for (const TraceJob& job : jobs) {
    engine.Submit({.id = job.name, .pod_sets = {{job.demand, {job.name}}}});
    Plan plan = engine.Decide();
    engine.Withdraw(job.name);
    auto& placement = result.placements.emplace_back();
    if (plan.starts.empty()) continue;
    placement = std::move(plan.starts.front().second);
    ++result.placed;
    result.allocated_milli += Total{job.demand.cards} * FromQuotaUnits(kGpu, job.demand.share.ChargeOn({}).value);
  }
  return result;
}

}  // namespace berth
