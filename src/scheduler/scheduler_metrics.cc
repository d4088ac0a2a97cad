#include "scheduler/scheduler_metrics.h"

#include <algorithm>
#include <cmath>

#include "document/figures.h"
#include "scheduler/usage.h"

namespace berth::scheduler {
namespace {

constexpr std::array<double, 7> kDecisionBounds{0.0001, 0.001, 0.01, 0.1, 1, 10, INFINITY};
constexpr std::array<double, 10> kWaitBounds{1, 10, 60, 300, 900, 3600, 4 * 3600, 12 * 3600, 48 * 3600, INFINITY};

// A quantity as a number of cards, cores or bytes.
double AmountOfText(const std::string& resource, const Value& quantity) {
  const auto amount = static_cast<double>(AmountIn(resource, ParseQuantity(quantity.text()).value_or(Quantity{})));
  return CountsBytes(resource) ? amount : amount / kMilli;
}

void WriteQueues(const engine::Engine& engine, Exposition& out) {
  const Usage usage(engine);
  std::map<std::string, std::int64_t> waiting = engine.CountWaiting();
  waiting[""];
  for (const auto& [name, queue] : engine.policy().cluster_queues) {
    waiting[name];
    const Value status = usage.OfQueue(name);
    out.Add({"berth_queue_running_pods", "Pods that are charged to the ClusterQueue."}, {{"queue", name}},
            FigureIn(status["runningPods"]));
    for (const Value& flavor : status["flavorsUsage"].items()) {
      for (const Value& quota : flavor["resources"].items()) {
        const std::string& resource = quota["name"].text();
        const MetricLabels labels{{"queue", name}, {"flavor", flavor["name"].text()}, {"resource", resource}};
        out.Add({"berth_queue_quota", "Nominal quota, in cards, cores or bytes."}, labels,
                AmountOfText(resource, quota["nominalQuota"]));
        out.Add({"berth_queue_usage", "Quota in use, with what is borrowed."}, labels,
                AmountOfText(resource, quota["total"]));
        out.Add({"berth_queue_borrowed", "Quota in use beyond the nominal."}, labels,
                AmountOfText(resource, quota["borrowed"]));
      }
    }
  }
  for (const auto& [name, count] : waiting)
    out.Add({"berth_waiting_workloads", "Workloads that wait; without a queue, those that have none."},
            {{"queue", name}}, static_cast<double>(count));
}

void WriteNodes(const Scheduler& scheduler, Exposition& out) {
  std::map<std::string, double> nodes{{"open", 0}, {"leaving", 0}, {"lost", 0}};
  std::map<std::string, double> cards{{"sound", 0}, {"withheld", 0}, {"faulty", 0}};
  for (const engine::NodeState* state : scheduler.fleet().nodes()) {
    const Node& node = *state->node;
    ++nodes[node.lost ? "lost" : node.departure.empty() ? "open" : "leaving"];
    for (const Card& card : node.cards) ++cards[!card.fault.empty() ? "faulty" : card.usable() ? "sound" : "withheld"];
    if (node.cards.empty()) cards["sound"] += static_cast<double>(MilliGpusIn(node.allocatable)) / kMilli;
  }
  for (const auto& [state, count] : nodes) out.Add({"berth_nodes", "Nodes, by state."}, {{"state", state}}, count);
  for (const auto& [state, count] : cards) out.Add({"berth_gpus", "Cards, by state."}, {{"state", state}}, count);
  for (const auto& [name, group] : scheduler.inventory().groups()) {
    const Value status = scheduler.inventory().StatusOf(name);
    for (const char* state : {"ready", "coming", "leaving"})
      out.Add({"berth_node_group_nodes", "Nodes of the group, by state."}, {{"group", name}, {"state", state}},
              FigureIn(status[state]));
    out.Add({"berth_node_group_dollars_per_hour", "What the group's machines cost."}, {{"group", name}},
            FigureIn(status["costPerHour"]));
  }
}

}  // namespace

void SchedulerMetrics::Histogram::Add(std::span<const double> bounds, double value) {
  ++counts[*std::ranges::lower_bound(bounds, value)];
  sum += value;
}

void SchedulerMetrics::Histogram::Write(std::span<const double> bounds, const Exposition::Family& family,
                                        MetricLabels labels, Exposition& out) const {
  double count = 0;
  for (const double bound : bounds) {
    count += counts.contains(bound) ? static_cast<double>(counts.at(bound)) : 0;
    labels.emplace_back("le", std::isinf(bound) ? "+Inf" : fmt::format("{}", bound));
    out.Add(family, labels, count, "_bucket");
    labels.pop_back();
  }
  out.Add(family, labels, sum, "_sum");
  out.Add(family, labels, count, "_count");
}

engine::Plan SchedulerMetrics::Decide(Scheduler& scheduler, Time now,
                                      const std::function<Time(const std::string&)>& since) {
  const auto began = std::chrono::steady_clock::now();
  engine::Plan plan = scheduler.Decide();
  decisions_.Add(kDecisionBounds, SecondsIn(std::chrono::steady_clock::now() - began));
  for (const auto& [pod, allocation] : plan.starts)
    waits_[allocation.queue].Add(kWaitBounds, SecondsIn(std::max(now - since(pod), Duration(0))));
  for (const engine::Eviction& eviction : plan.evictions) ++evictions_[eviction.reason];
  return plan;
}

void SchedulerMetrics::Write(Scheduler& scheduler, Exposition& out) const {
  WriteQueues(scheduler.engine(), out);
  WriteNodes(scheduler, out);
  decisions_.Write(kDecisionBounds, {"berth_decision_seconds", "Time that one decision took.", "histogram"}, {}, out);
  for (const auto& [queue, waits] : waits_)
    waits.Write(kWaitBounds, {"berth_wait_seconds", "Time that a pod waited before it started.", "histogram"},
                {{"queue", queue}}, out);
  for (const auto& [reason, count] : evictions_)
    out.Add({"berth_evictions_total", "Pods that the scheduler has evicted.", "counter"}, {{"reason", reason}},
            static_cast<double>(count));
}

}  // namespace berth::scheduler
