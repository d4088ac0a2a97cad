#include "simulation/summary.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace berth::simulation {
namespace {

constexpr int kPlotPoints = 300;
constexpr double kHour = 3600;

Value Decimal(double number) { return Value::Number(fmt::format("{:.2f}", number)); }
Value Point(double x, double y) {
  return Value::List({Value::Number(fmt::format("{:.6g}", x)), Value::Number(fmt::format("{:.4g}", y))});
}

double Percent(double part, double whole) { return whole > 0 ? 100 * part / whole : 0; }

// The nearest-rank quantile: the smallest value that the fraction `part` of the values do not exceed.
double Quantile(const std::vector<double>& sorted, double part) {
  if (sorted.empty()) return 0;
  return sorted[static_cast<size_t>(std::max(std::ceil(part * static_cast<double>(sorted.size()) - 1e-9), 1.0)) - 1];
}

// Totals for a group of jobs. Wait times cover only the jobs that finished.
struct Tally {
  std::int64_t jobs = 0;
  std::vector<double> waits;
  double gpu_seconds = 0;
  double lost_gpu_seconds = 0;
  std::int64_t evictions = 0;

  void Add(const JobOutcome& fate) {
    ++jobs;
    if (fate.finished) waits.push_back(SecondsIn(fate.waited));
    gpu_seconds += fate.gpu_seconds;
    lost_gpu_seconds += fate.lost_gpu_seconds;
    evictions += fate.evictions;
  }

  Value Describe(Value into) {
    std::ranges::sort(waits);
    const double mean =
        std::accumulate(waits.begin(), waits.end(), 0.0) / static_cast<double>(std::max<size_t>(waits.size(), 1));
    into.At("jobs") = jobs;
    into.At("finished") = waits.size();
    into.At("gpuHours") = Decimal(gpu_seconds / kHour);
    into.At("lostGpuHours") = Decimal(lost_gpu_seconds / kHour);
    into.At("usefulGpuHours") = Decimal((gpu_seconds - lost_gpu_seconds) / kHour);
    into.At("evictions") = evictions;
    into.At("waitSeconds") = Value::Map({{"mean", Decimal(mean)},
                                         {"median", Decimal(Quantile(waits, 0.5))},
                                         {"p99", Decimal(Quantile(waits, 0.99))},
                                         {"longest", Decimal(Quantile(waits, 1))}});
    return into;
  }
};

constexpr std::array<std::string_view, 6> kSizes{"no GPU",      "part of a GPU",  "1 GPU",
                                                 "2 to 4 GPUs", "5 or more GPUs", "gang"};

size_t SizeOf(const Demand& demand, const JobOutcome& fate) {
  if (fate.gang) return 5;
  if (demand.cards > 1) return demand.cards > 4 ? 4 : 3;
  if (demand.cards == 0) return 0;
  return demand.share.whole() ? 2 : 1;
}

// Sums over a span of time, each weighted by seconds.
struct Integral {
  double seconds = 0;
  double milli_gpus = 0;
  double waiting = 0;
  double contended_seconds = 0;
  double contended_milli_gpus = 0;
};

Integral Integrate(const std::vector<ReplayResult::Step>& steps, Time from, Time to) {
  Integral sum{.seconds = SecondsIn(to - from)};
  auto step = std::ranges::upper_bound(steps, from, {}, &ReplayResult::Step::time);
  for (; step != steps.end() && std::prev(step)->time < to; ++step) {
    const auto& [time, milli, waiting] = *std::prev(step);
    const double seconds = SecondsIn(std::min(step->time, to) - std::max(time, from));
    sum.milli_gpus += seconds * static_cast<double>(milli);
    sum.waiting += seconds * static_cast<double>(waiting);
    sum.contended_seconds += waiting > 0 ? seconds : 0;
    sum.contended_milli_gpus += waiting > 0 ? seconds * static_cast<double>(milli) : 0;
  }
  return sum;
}

void AddAllocation(const ReplayResult& result, double capacity, Value& summary) {
  const auto& steps = result.steps;
  const Time first = steps.empty() ? Time{} : steps.front().time;
  const Time last = steps.empty() ? Time{} : steps.back().time;
  const Integral all = Integrate(steps, first, last);
  summary.At("spanSeconds") = Decimal(all.seconds);
  summary.At("allocatedPercent") = Decimal(Percent(all.milli_gpus, capacity * all.seconds));
  summary.At("allocatedPercentWhileJobsWait") =
      all.contended_seconds > 0 ? Decimal(Percent(all.contended_milli_gpus, capacity * all.contended_seconds))
                                : Value();
  for (int i = 0; i < kPlotPoints; ++i) {
    const Time from = first + (last - first) * i / kPlotPoints;
    const Integral part = Integrate(steps, from, first + (last - first) * (i + 1) / kPlotPoints);
    if (part.seconds == 0) continue;
    summary.At("plots")
        .At("allocated")
        .Append(Point(SecondsIn(from - first), Percent(part.milli_gpus, capacity * part.seconds)));
    summary.At("plots").At("waiting").Append(Point(SecondsIn(from - first), part.waiting / part.seconds));
  }
}

Value DescribeEstimates(const std::vector<JobOutcome>& fates) {
  std::int64_t asked = 0;
  std::vector<double> errors;
  std::vector<double> waits;
  for (const JobOutcome& fate : fates) {
    asked += fate.asked ? 1 : 0;
    if (!fate.estimate || !fate.first_start) continue;
    errors.push_back(std::abs(SecondsIn(*fate.first_start - *fate.estimate)));
    waits.push_back(SecondsIn(fate.waited));
  }
  std::ranges::sort(errors);
  std::ranges::sort(waits);
  if (asked == 0) return {};
  return Value::Map({{"asked", asked},
                     {"given", errors.size()},
                     {"medianErrorSeconds", Decimal(Quantile(errors, 0.5))},
                     {"p90ErrorSeconds", Decimal(Quantile(errors, 0.9))},
                     {"medianWaitSeconds", Decimal(Quantile(waits, 0.5))}});
}

// The waits until their first start.
Value DescribeArrivalsWithinQuota(const Trace& trace, const std::vector<JobOutcome>& fates) {
  Tally tally;
  for (size_t i = 0; i < fates.size(); ++i) {
    if (fates[i].within_quota && fates[i].first_start)
      tally.Add({.waited = *fates[i].first_start - trace.jobs[i].about.since, .finished = true});
  }
  if (tally.jobs == 0) return {};
  return Value::Map({{"jobs", tally.jobs}, {"waitSeconds", Value(tally.Describe({})["waitSeconds"])}});
}

// Adds the node groups' costs to the summary. Returns the average number of rented GPUs, in thousandths.
double AddBills(const ReplayResult& result, Value& summary) {
  double cost = 0;
  double gpu_seconds = 0;
  for (const auto& [name, bill] : result.bills) {
    const double own = bill.node_seconds / kHour * static_cast<double>(bill.price.value_or(Money{}).value) / kMilli;
    cost += own;
    gpu_seconds += bill.gpu_seconds;
    summary.At("nodeGroups")
        .Append(Value::Map({{"name", name},
                            {"machines", bill.machines},
                            {"mostAtOnce", bill.most_at_once},
                            {"preempted", bill.noticed},
                            {"nodeHours", Decimal(bill.node_seconds / kHour)},
                            {"cost", bill.price ? Decimal(own) : Value()}}));
    summary.At("cost") = Decimal(cost);
  }
  return gpu_seconds > 0 ? gpu_seconds * kMilli / SecondsIn(result.steps.back().time - result.steps.front().time) : 0;
}

Value DescribeScenario(const Scenario& scenario) {
  return Value::Map({{"policy", kPackingNames[static_cast<size_t>(scenario.settings.packing)]},
                     {"nodes", scenario.nodes.size()},
                     {"gpus", Value::Number(FormatAmount(kGpu, Saturate(scenario.milli_gpus())))}});
}

}  // namespace

Value Summarize(const Scenario& scenario, const Trace& trace, const ReplayResult& result) {
  Tally all;
  std::map<std::string, Tally> teams;
  std::array<Tally, kSizes.size()> sizes;
  for (size_t i = 0; i < trace.jobs.size(); ++i) {
    const JobOutcome& fate = result.fates[i];
    for (Tally* tally : {&all, &teams[trace.jobs[i].team], &sizes[SizeOf(trace.jobs[i].demand, fate)]})
      tally->Add(fate);
  }
  Value summary = all.Describe(DescribeScenario(scenario));
  AddAllocation(result, static_cast<double>(scenario.milli_gpus()) + AddBills(result, summary), summary);
  summary.At("lostPercent") = Decimal(Percent(all.lost_gpu_seconds, all.gpu_seconds - all.lost_gpu_seconds));
  summary.At("withinQuota") = DescribeArrivalsWithinQuota(trace, result.fates);
  summary.At("shortOfFairPercent") =
      scenario.policy.cluster_queues.empty() || !scenario.groups.empty()
          ? Value()
          : Decimal(Percent(result.unfair_gpu_seconds, all.gpu_seconds - all.lost_gpu_seconds));
  summary.At("slowestDecisionMs") = Decimal(std::chrono::duration<double, std::milli>(result.slowest_decision).count());
  summary.At("evictionsByReason") = Value::Map();
  for (const auto& [reason, count] : result.evictions) summary.At("evictionsByReason").At(reason) = count;
  summary.At("firstRefusal") = result.first_refusal;
  summary.At("estimates") = DescribeEstimates(result.fates);
  for (const char* list : {"sizes", "teams"}) summary.At(list) = Value::List();
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i].jobs > 0) summary.At("sizes").Append(sizes[i].Describe(Value::Map({{"name", kSizes[i]}})));
  }
  for (auto& [name, team] : teams) summary.At("teams").Append(team.Describe(Value::Map({{"name", name}})));
  for (int i = 0; i <= kPlotPoints; ++i) {
    const double part = 0.99 * i / kPlotPoints;
    summary.At("plots").At("waits").Append(Point(100 * part, Quantile(all.waits, part)));
  }
  return summary;
}

Value Summarize(const Scenario& scenario, const Trace& trace, const FillResult& result) {
  const double gpus = static_cast<double>(scenario.milli_gpus()) / kMilli;
  Value summary = DescribeScenario(scenario);
  summary.At("jobs") = trace.jobs.size();
  summary.At("placed") = result.placed;
  summary.At("allocatedGpus") = Value::Number(FormatAmount(kGpu, Saturate(result.allocated_milli)));
  summary.At("allocatedPercent") = Decimal(Percent(static_cast<double>(result.allocated_milli) / kMilli, gpus));
  for (size_t i = 0; i < result.curve.size(); i += 1 + result.curve.size() / kPlotPoints) {
    const auto [offered, allocated] = result.curve[i];
    summary.At("plots").At("allocated").Append(Point(Percent(offered, gpus), Percent(allocated, gpus)));
    summary.At("plots").At("refused").Append(Point(Percent(offered, gpus), Percent(offered - allocated, gpus)));
  }
  return summary;
}

}  // namespace berth::simulation
