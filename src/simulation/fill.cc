#include "simulation/fill.h"

namespace berth::simulation {

FillResult Fill(const Scenario& scenario, const Trace& trace) {
  FillResult result;
  engine::Engine engine(scenario.settings);
  scenario.SetUp(engine);
  if (scenario.settings.packing == Packing::kFgd) {
    std::vector<Demand> demands;
    demands.reserve(trace.jobs.size());
    for (const TraceJob& job : trace.jobs) demands.push_back(job.demand);
    engine.Foresee(demands);
  }
  const TraceAdapter adapter(scenario, trace);
  double offered = 0;
  for (size_t i = 0; i < trace.jobs.size(); ++i) {
    const Demand& demand = trace.jobs[i].demand;
    Workload workload = adapter.WorkloadOf(i);
    workload.may_preempt = false;
    const std::string id = workload.id;
    engine.Submit(std::move(workload));
    engine::Plan plan = engine.Decide();
    engine.Withdraw(id);
    std::int64_t milli = 0;
    for (const auto& [pod, allocation] : plan.starts) milli += MilliGpusOf(demand, allocation, engine.fleet());
    result.allocated_milli += milli;
    result.placed += plan.starts.empty() ? 0 : 1;
    result.placements.push_back(plan.starts.empty() ? std::nullopt
                                                    : std::optional(std::move(plan.starts.front().second)));
    const std::int64_t asked =
        trace.jobs[i].pods * demand.cards * (demand.share.whole() ? kMilli : demand.share.fraction.value);
    offered += static_cast<double>(std::max(asked, milli)) / kMilli;
    result.curve.emplace_back(offered, static_cast<double>(result.allocated_milli) / kMilli);
  }
  return result;
}

}  // namespace berth::simulation
