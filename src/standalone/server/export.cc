#include "scheduler/past_runs.h"
#include "simulation/history_trace.h"
#include "standalone/pod_edits.h"
#include "standalone/server/access.h"

namespace berth::standalone {

Result<Value> ExportHistory(const Call& call) {
  if (call.cluster.history() == nullptr) return Fail("this server keeps no history; its log says why");
  const Time from = call.request["lastMs"].is_null() ? Time{} : call.now - Duration(call.request["lastMs"].AsInt());
  std::vector<history::PastRun> runs;
  const auto add = [&](history::PastRun run) {
    if (run.ended >= from && (call.caller.is_admin || run.user == call.caller.user.uid)) runs.push_back(std::move(run));
  };
  BERTH_TRY(call.cluster.history()->ForEach(kMaxInt32, add));
  std::int64_t running = 0;
  for (const auto& [id, allocation] : call.cluster.scheduler().engine().Allocations()) {
    const auto pod = call.store.Get(scheduler::PodKey(id));
    if (!pod || !MaySee(call.caller, *pod)) continue;
    add(scheduler::PastRunOf(*pod, call.cluster.scheduler(), std::chrono::floor<Seconds>(call.now)));
    ++running;
  }
  const std::vector<simulation::TraceJob> jobs = simulation::TraceOf(std::move(runs));
  return Value::Map({{"csv", simulation::WriteTrace(jobs)},
                     {"jobs", jobs.size()},
                     {"runningPods", running},
                     {"everyone", call.caller.is_admin}});
}

Result<Value> ExportCluster(const Call& call) {
  Value items = Value::List();
  for (const Kind& kind : Kinds()) {
    if (kind.role == Kind::Role::kWorkload || kind.role == Kind::Role::kAlarm ||
        kind.name == (call.cluster.simulated() ? "GpuNode" : "SimulatedNode"))
      continue;
    call.store.ForEach(kind.name, "", [&](Value object) {
      if (kind.name == "GpuMachine" || call.cluster.scheduler().inventory().machines().contains(KeyOf(object).name))
        return;
      for (const char* key : {"uid", "resourceVersion", "creationTimestamp"}) object.At("metadata").Erase(key);
      items.Append(std::move(object));
    });
  }
  return Value::Map({{"items", items}});
}

}  // namespace berth::standalone
