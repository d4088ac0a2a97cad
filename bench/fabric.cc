// How long the engine takes to place a gang of 512 nodes on 12,500, in a network of three levels.
#include <algorithm>
#include <cassert>
#include <chrono>
#include <random>
#include <set>

#include "engine/engine.h"
#include "model/gpu_model.h"

namespace berth {
namespace {

constexpr int kNodes = 12'500;
constexpr int kGang = 512;
constexpr std::array<const char*, 3> kLevels{"spine", "block", "rack"};
constexpr std::array<int, 3> kSizes{2500, 250, 25};

Node MakeNode(int number) {
  const GpuModel& model = *FindGpuModel("H100-80GB");
  Node node{.name = fmt::format("n{}", number),
            .allocatable = {{kCpu, 128 * kMilli}},
            .gpu_topology = UsualGpuTopology(model, 8)};
  for (size_t level = 0; level < kLevels.size(); ++level)
    node.labels[kLevels[level]] = std::to_string(number / kSizes[level]);
  for (int card = 0; card < 8; ++card)
    node.cards.push_back({.uuid = fmt::format("{}/{}", number, card), .memory = Mebibytes(model.memory_mib)});
  return node;
}

void Occupy(engine::Engine& engine, int percent) {
  std::mt19937 random(percent);
  for (int number = 0; number < kNodes; ++number) {
    const std::string name = fmt::format("n{}", number);
    const auto cards = static_cast<std::int64_t>(1 + random() % 8);
    if (std::cmp_less(random() % 100, percent))
      engine.Adopt({.id = name, .of = {.id = name}, .demand = Demand{.cards = cards}, .node = name});
  }
}

// The milliseconds from its submission to the plan, and the domains that it got.
std::pair<double, std::string> Place(engine::Engine& engine, std::optional<TopologyRequest> topology_request) {
  Workload gang{
      .id = "gang",
      .ns = "default",
      .pod_sets = {{{.resources = {{kCpu, 96 * kMilli}}, .cards = 8, .fabric = std::move(topology_request)}}}};
  for (int rank = 0; rank < kGang; ++rank) gang.pod_sets[0].pods.push_back(fmt::format("gang-{}", rank));
  const auto start = std::chrono::steady_clock::now();
  engine.Submit(std::move(gang));
  const engine::Plan plan = engine.Decide();
  const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
  assert(plan.starts.size() == kGang);
  Strings counts;
  for (const char* level : kLevels) {
    std::set<std::string> domains;
    for (const auto& [pod, allocation] : plan.starts)
      domains.insert(engine.fleet().Find(allocation.node)->node->labels.at(level));
    counts.push_back(Count(std::ssize(domains), level));
  }
  for (const auto& [pod, allocation] : plan.starts) engine.Release(pod);
  return {took.count(), Join(counts, ", ")};
}

void Measure(const char* title, int percent_busy, const std::optional<TopologyRequest>& topology_request) {
  constexpr int kRounds = 21;
  engine::Engine engine;
  engine.SetPolicy({.topologies = {{"network", {{kLevels.begin(), kLevels.end()}}}}});
  for (int number = 0; number < kNodes; ++number) engine.SetNode(MakeNode(number));
  Occupy(engine, percent_busy);
  const auto median = [&](bool after_a_change, const std::optional<TopologyRequest>& asked) {
    std::vector<double> times;
    for (int round = 0; round < kRounds; ++round) {
      if (after_a_change) engine.SetNode(MakeNode(round));
      times.push_back(Place(engine, asked).first);
    }
    std::ranges::sort(times);
    return times[kRounds / 2];
  };
  const double usual = median(false, topology_request);
  const double blind = median(false, TopologyRequest{.unconstrained = true});
  fmt::print(
      "{}, {}% of nodes busy: {:.1f} ms, {:.1f} times a placement without the network; {:.1f} ms just after a node has "
      "changed; {}\n",
      title, percent_busy, usual, usual / blind, median(true, topology_request),
      Place(engine, topology_request).second);
}

}  // namespace
}  // namespace berth

int main() {
  using berth::TopologyRequest;
  for (const int percent : {0, 50, 90}) berth::Measure("Asking for nothing", percent, std::nullopt);
  berth::Measure("One spine required, slices of 8 in a rack", 50,
                 TopologyRequest{.level = "spine", .required = true, .slices = {{"rack", 8}}});
}
