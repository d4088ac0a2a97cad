// How much of a mixed MIG workload is served by cutting on demand, against the best fixed layout. A job that does not
// start when it arrives is lost. The fixed layouts are chosen in hindsight, from every combination of one for each
// card.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <queue>
#include <random>
#include <set>

#include "engine/engine.h"
#include "model/feature_discovery.h"
#include "model/gpu_config.h"
#include "model/gpu_model.h"

namespace berth {
namespace {

constexpr std::array kProfiles{"1g.10gb", "2g.20gb", "3g.40gb", "4g.40gb", "7g.80gb"};
constexpr std::array kCompute{1, 2, 3, 4, 7};
constexpr double kHours = 24 * 90;
using PerProfile = std::array<int, kProfiles.size()>;

struct Arrival {
  double at = 0;
  double hours = 0;
  int profile = 0;

  [[nodiscard]] double work() const { return hours * kCompute[profile]; }
};

// The mixes give the odds of each profile, and take turns of twelve hours. Jobs last an hour on average.
std::vector<Arrival> Generate(const std::vector<PerProfile>& mixes, double slices_wanted) {
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp)
  std::vector<Arrival> jobs;
  for (double now = 0; now < kHours;) {
    const PerProfile& mix = mixes[static_cast<size_t>(now / 12) % mixes.size()];
    const double mean =
        std::inner_product(mix.begin(), mix.end(), kCompute.begin(), 0.0) / std::accumulate(mix.begin(), mix.end(), 0);
    now += std::exponential_distribution(slices_wanted / mean)(random);
    jobs.push_back(
        {now, std::exponential_distribution(1.0)(random), std::discrete_distribution(mix.begin(), mix.end())(random)});
  }
  return jobs;
}

Node MakeNode(int cards, const GpuConfig& config, Labels labels) {
  const GpuModel& model = *FindGpuModel("H100-80GB");
  Node node{.name = "a", .labels = std::move(labels), .gpu_topology = UsualGpuTopology(model, cards)};
  for (int i = 0; i < cards; ++i)
    node.cards.push_back(
        {.uuid = std::to_string(i), .memory = Mebibytes(model.memory_mib), .geometry = UsualGeometry(model)});
  ConfigureOrKeep(node, config, nullptr);
  Advertise(node);
  return node;
}

// The part of all compute-slice hours that the engine starts.
double Serve(const Node& node, const std::vector<Arrival>& jobs) {
  engine::Engine engine;
  engine.SetNode(node);
  std::multimap<double, std::string> ends;
  double served = 0;
  double all = 0;
  std::int64_t number = 0;
  for (const Arrival& job : jobs) {
    for (; !ends.empty() && ends.begin()->first <= job.at; ends.erase(ends.begin()))
      engine.Release(ends.begin()->second);
    const std::string id = std::to_string(++number);
    const Demand demand{.resources = {{std::string(kMigPrefix) + kProfiles[job.profile], kMilli}}};
    engine.Submit({.id = id, .arrival = number, .pod_sets = {{demand, {id}}}});
    all += job.work();
    if (engine.Decide().starts.empty()) {
      engine.Withdraw(id);
      continue;
    }
    served += job.work();
    ends.emplace(job.at + job.hours, id);
  }
  return served / all;
}

MigCounts CountsOf(const PerProfile& layout) {
  MigCounts counts;
  for (size_t i = 0; i < layout.size(); ++i) counts[kProfiles[i]] = layout[i];
  return counts;
}

// Those to which no instance can be added.
std::vector<PerProfile> FullLayouts() {
  const MigGeometry geometry = UsualGeometry(*FindGpuModel("H100-80GB"));
  std::set<PerProfile> full;
  for (std::set<PerProfile> open{{}}; !open.empty();) {
    const PerProfile layout = open.extract(open.begin()).value();
    bool grows = false;
    for (size_t i = 0; i < layout.size(); ++i) {
      PerProfile more = layout;
      ++more[i];
      if (!geometry.Arrange(CountsOf(more))) continue;
      open.insert(more);
      grows = true;
    }
    if (!grows) full.insert(layout);
  }
  return {full.begin(), full.end()};
}

// Under a fixed layout the profiles do not affect each other.
double ServedBy(const std::vector<Arrival>& jobs, int profile, int instances) {
  std::priority_queue<double, std::vector<double>, std::greater<>> ends;
  double served = 0;
  for (const Arrival& job : jobs) {
    while (!ends.empty() && ends.top() <= job.at) ends.pop();
    if (job.profile != profile || std::ssize(ends) == instances) continue;
    ends.push(job.at + job.hours);
    served += job.work();
  }
  return served;
}

GpuConfig BestFixed(int cards, const std::vector<Arrival>& jobs) {
  const std::vector<PerProfile> layouts = FullLayouts();
  std::map<PerProfile, std::vector<MigRule>> reached{{{}, {}}};
  for (int card = 0; card < cards; ++card) {
    for (const auto& [before, rules] : std::exchange(reached, {})) {
      for (const PerProfile& layout : layouts) {
        PerProfile sum{};
        std::ranges::transform(before, layout, sum.begin(), std::plus());
        const auto [entry, is_new] = reached.try_emplace(sum, rules);
        if (is_new) entry->second.push_back({.devices = {{card}}, .enabled = true, .counts = CountsOf(layout)});
      }
    }
  }
  std::array<std::vector<double>, kProfiles.size()> served;
  for (int profile = 0; profile < std::ssize(served); ++profile) {
    for (int instances = 0; instances <= 7 * cards; ++instances)
      served[profile].push_back(ServedBy(jobs, profile, instances));
  }
  const auto best = std::ranges::max_element(reached, {}, [&](const auto& entry) {
    double sum = 0;
    for (size_t profile = 0; profile < served.size(); ++profile) sum += served[profile][entry.first[profile]];
    return sum;
  });
  return {.plain = {.strategy = MigStrategy::kMixed}, .mig_configs = MigConfigs{{"best", best->second}}};
}

}  // namespace
}  // namespace berth

int main() {
  using berth::PerProfile;
  const std::vector<std::pair<const char*, std::vector<PerProfile>>> workloads{
      {"steady", {{40, 25, 20, 10, 5}}}, {"small by day, large by night", {{60, 30, 10, 0, 0}, {5, 5, 30, 30, 30}}}};
  fmt::print("{:30}{:>6}{:>6}{:>12}{:>12}{:>7}\n", "WORKLOAD", "H100S", "LOAD", "BEST FIXED", "ON DEMAND", "RATIO");
  for (const auto& [name, mixes] : workloads) {
    for (const auto& [cards, load] : {std::pair(2, 0.8), std::pair(8, 0.8), std::pair(8, 1.2)}) {
      const auto jobs = berth::Generate(mixes, 7 * cards * load);
      const double fixed =
          berth::Serve(berth::MakeNode(cards, berth::BestFixed(cards, jobs), {{berth::kMigConfigLabel, "best"}}), jobs);
      const double cut = berth::Serve(berth::MakeNode(cards, {}, {{berth::kDynamicMigLabel, "dynamic"}}), jobs);
      fmt::print("{:30}{:>6}{:>5.0f}%{:>11.1f}%{:>11.1f}%{:>7.2f}\n", name, cards, 100 * load, 100 * fixed, 100 * cut,
                 cut / fixed);
    }
  }
}
