#include "simulation/history_trace.h"

#include <algorithm>
#include <deque>
#include <map>

#include "base/process.h"

namespace berth::simulation {
namespace {

// The members of a gang are bound in one instant, so their times of starting are the same.
std::vector<std::pair<history::PastRun, std::int64_t>> GatherGangs(std::vector<history::PastRun> runs) {
  std::ranges::stable_sort(
      runs, {}, [](const history::PastRun& run) { return std::tie(run.started, run.of.arrival, run.of.id); });
  std::vector<std::pair<history::PastRun, std::int64_t>> gangs;
  for (history::PastRun& run : runs) {
    history::PastRun* last = gangs.empty() ? nullptr : &gangs.back().first;
    if (last == nullptr || last->of.id != run.of.id || last->started != run.started ||
        last->of.id.find('/', last->of.ns.size() + 1) == std::string::npos) {
      gangs.emplace_back(std::move(run), 1);
      continue;
    }
    ++gangs.back().second;
    last->ended = std::max(last->ended, run.ended);
    last->ending = std::max(last->ending, run.ending);
    if (run.milli_gpus > last->milli_gpus) last->demand = run.demand;
  }
  return gangs;
}

}  // namespace

std::vector<TraceJob> TraceOf(std::vector<history::PastRun> runs) {
  std::vector<TraceJob> jobs;
  std::map<std::string, std::deque<size_t>> evicted;  // The jobs that have not run again, by owner.
  std::map<std::string, int> names;
  for (auto& [run, pods] : GatherGangs(std::move(runs))) {
    std::deque<size_t>& earlier = evicted[run.of.title.starts_with("pod group ") ? run.of.id : run.owner];
    const size_t job = earlier.empty() ? jobs.size() : earlier.front();
    if (earlier.empty()) {
      const std::string name = run.of.ns + "/" + run.of.title;
      const int number = ++names[name];
      run.of.id = number == 1 ? name : fmt::format("{}#{}", name, number);
      run.of.user = AccountOf(static_cast<uid_t>(run.user)).name;
      const std::string team = run.of.queue.empty() ? run.of.user : run.of.queue;
      jobs.push_back({.about = run.of, .team = team, .demand = run.demand, .pods = pods});
    } else {
      earlier.pop_front();
    }
    jobs[job].duration = std::max(jobs[job].duration, run.ended - run.started);
    if (run.ending == history::PastRun::Ending::kEvicted) earlier.push_back(job);
  }
  std::ranges::stable_sort(jobs, {}, [](const TraceJob& job) { return std::pair(job.about.since, job.about.arrival); });
  return jobs;
}

}  // namespace berth::simulation
